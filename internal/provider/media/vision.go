package media

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/convoke/convoke/model"
)

// A Vision says how a model takes pictures and PDFs. The zero value means that
// this is not known, and then it is sent none: some servers drop them silently.
type Vision string

// The kinds of vision, as config.yaml names them.
const (
	Claude   Vision = "claude"
	GPT      Vision = "gpt"
	Gemini   Vision = "gemini"
	Any      Vision = "any"      // pictures and PDFs, by a formula that covers most models
	Pictures Vision = "pictures" // as Any, without PDFs
	None     Vision = "none"
)

// Visions returns the kinds.
func Visions() []Vision { return []Vision{Claude, GPT, Gemini, Any, Pictures, None} }

var (
	// patchBilled matches the GPT models that count patches, and seeingGPT the other ones that see.
	patchBilled = regexp.MustCompile(`gpt-(5\.[2-9]|[6-9])`)
	seeingGPT   = regexp.MustCompile(`gpt-(4o|4\.1|[5-9])`)
)

// VisionOf returns what a model's name says of its vision, at whichever provider.
func VisionOf(name string) Vision {
	_, name, _ = strings.Cut(strings.ToLower(name), "/")
	switch {
	case strings.Contains(name, "claude"):
		return Claude
	case strings.Contains(name, "gemini-3"):
		return Gemini
	case strings.Contains(name, "gpt-4o-mini"): // it counts up to 48,000 tokens for a picture
		return ""
	case patchBilled.MatchString(name) && !strings.Contains(name, "-mini") && !strings.Contains(name, "-nano"):
		return GPT
	case seeingGPT.MatchString(name), strings.Contains(name, "gemini"):
		return Any
	}
	return ""
}

// textPerPage is the least that is reserved for the text of a PDF's page, beside its
// picture, since a provider may also read a scan. It is twice the top of the range
// that Anthropic gives.
const textPerPage = 6000

// Tokens returns the most tokens that a model counts for a file.
func (v Vision) Tokens(p model.Part) int {
	const label = 64 // the file's name, and the provider's marks around it
	if p.Type != model.PDF {
		return label + len(p.Name) + v.pictureTokens(p.Width, p.Height)
	}
	const side = 2200 // a page's long side at 200 dots an inch
	text := max(p.Pages*textPerPage, p.TextBytes)
	return label + len(p.Name) + text + p.Pages*v.pictureTokens(side, side)
}

func (v Vision) pictureTokens(width, height int) int {
	patches := func(side int) int { return ((width + side - 1) / side) * ((height + side - 1) / side) }
	switch v {
	case Claude:
		return min(max(patches(28), width*height/750), 4784) // older models count by area
	case GPT:
		return min(patches(32), 2500)*12/10 + 1
	case Gemini:
		return 1120
	case Any, Pictures, None:
	}
	// Models that cut tiles count up to 6,404, and those that cut patches up to 16,384.
	return min(max(patches(28), 6404), 16384)
}

// Estimate returns about how many tokens a file takes of any model's context.
func Estimate(p model.Part) int {
	const perPage = 2500
	return cmp.Or(p.Pages*perPage, min(Claude.pictureTokens(p.Width, p.Height), perPage))
}

// limits are a provider's, for one request. Sizes are of the files before base64.
type limits struct {
	side, pictureBytes int
	bytes, pictures    int
	pages              int
}

// A Viewer is a model, with what decides the files that it takes.
type Viewer struct {
	Name    string // PROVIDER/MODEL
	Cloud   string // that serves it, if one does
	Vision  Vision
	Context int
}

func (v Viewer) limits(pictures int) limits {
	l := limits{side: 65535, pictureBytes: MaxSize, bytes: 36_000_000, pictures: 1500, pages: 1000}
	if v.Vision != Claude {
		return l
	}
	l = limits{side: 8000, pictureBytes: 7_500_000, bytes: 23_000_000, pictures: 600, pages: 600}
	if v.Cloud == "bedrock" || v.Cloud == "vertex" {
		l.pictureBytes = 3_750_000
	}
	if v.Context > 0 && v.Context <= 200_000 {
		l.pictures = 100
		l.pages = 100
	}
	if pictures > 20 {
		l.side = 2000
	}
	return l
}

// Check returns why the model cannot be sent these files in one request, or nil.
func (v Viewer) Check(files []model.Part) error {
	pictures := 0
	for _, p := range files {
		if p.Type != model.PDF {
			pictures++
		}
	}
	l := v.limits(pictures)
	var size, pages int
	for i, p := range files {
		size += len(p.Data)
		pages += p.Pages
		why := cmp.Or(v.refusesType(p), l.refusesPicture(p))
		switch {
		case why != "":
		case pages > l.pages:
			why = fmt.Sprintf("that makes %d pages in one conversation, and it takes %d. Split the document", pages, l.pages)
		case size > l.bytes:
			why = fmt.Sprintf("that makes %s of files in one conversation, and it takes %s", megabytes(size), megabytes(l.bytes))
		case i == len(files)-1 && pictures > l.pictures:
			why = fmt.Sprintf("that makes %d pictures in one conversation, and it takes %d", pictures, l.pictures)
		default:
			continue
		}
		return fmt.Errorf("%s cannot be shown %s: %s", v.Name, p.Name, why)
	}
	return nil
}

func (v Viewer) refusesType(p model.Part) string {
	switch {
	case v.Vision == "":
		return fmt.Sprintf("it is not known to see, and no local server says so. If it does, add to config.yaml: models: {%q: {vision: pictures}}", v.Name)
	case v.Vision == None:
		return "it reads only text. Use a model that can see"
	case v.Vision == Pictures && p.Type == model.PDF:
		return "it takes pictures, and no PDF. Give it the pages as pictures, as with pdftoppm -png"
	case v.Vision == Gemini && p.Type == model.GIF:
		return "it takes no GIF. Convert it to PNG"
	}
	return ""
}

func (l limits) refusesPicture(p model.Part) string {
	switch {
	case p.Type == model.PDF:
	case max(p.Width, p.Height) > l.side:
		return fmt.Sprintf("it has %d by %d pixels, and the limit here is %d a side. Scale it down", p.Width, p.Height, l.side)
	case len(p.Data) > l.pictureBytes:
		return fmt.Sprintf("it has %s, and the limit for a picture is %s. Scale it down", megabytes(len(p.Data)), megabytes(l.pictureBytes))
	}
	return ""
}
