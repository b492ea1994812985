package media_test

import (
	"bytes"
	"compress/zlib"
	"encoding/ascii85"
	"encoding/base64"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"slices"
	"strings"
	"testing"

	"github.com/convoke/convoke/internal/provider/media"
	"github.com/convoke/convoke/internal/testkit/mediatest"
	"github.com/convoke/convoke/model"
)

func deflate(data []byte) []byte {
	var b bytes.Buffer
	w := zlib.NewWriter(&b)
	_, _ = w.Write(data)
	w.Close()
	return b.Bytes()
}

// packed returns a PDF whose objects are in a compressed stream.
func packed(objects []byte) []byte {
	return fmt.Appendf(nil, "%%PDF-1.5\n9 0 obj\n<< /Type /ObjStm /Filter /FlateDecode >>\nstream\r\n%s\nendstream\nendobj\n%%%%EOF\n", deflate(objects))
}

func TestAFileIsKnownByItsDataAndMeasured(t *testing.T) {
	var photo, drawing bytes.Buffer
	_ = jpeg.Encode(&photo, image.NewGray(image.Rect(0, 0, 30, 20)), nil)
	_ = gif.Encode(&drawing, image.NewGray(image.Rect(0, 0, 3, 2)), nil)
	dot, _ := base64.StdEncoding.DecodeString("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")
	for _, want := range []model.Part{
		{Type: model.PNG, Data: mediatest.PNG(300, 200), Width: 300, Height: 200},
		{Type: model.JPEG, Data: photo.Bytes(), Width: 30, Height: 20},
		{Type: model.GIF, Data: drawing.Bytes(), Width: 3, Height: 2},
		{Type: model.WebP, Data: dot, Width: 1, Height: 1},
		{Type: model.PDF, Data: mediatest.PDF(3), Pages: 3},
		{Type: model.PDF, Data: append([]byte("\ufeff\r\n"), mediatest.PDF(1)...), Pages: 1},
		{Type: model.PDF, Data: packed(mediatest.PDF(40)), Pages: 40},
	} {
		got, err := media.Inspect("scan.png", want.Data)
		if err != nil || got.Type != want.Type || got.Width != want.Width || got.Height != want.Height || got.Pages != want.Pages {
			t.Errorf("a %s was read as a %s of %d by %d with %d pages, %v", want.Type, got.Type, got.Width, got.Height, got.Pages, err)
		}
		if _, err := media.Inspect("scan.png", want.Data[:len(want.Data)-6]); err == nil {
			t.Errorf("a %s was taken without its end", want.Type)
		}
	}
}

func TestABadFileIsRefusedByItsName(t *testing.T) {
	for want, data := range map[string][]byte{
		"scan is empty":              nil,
		"scan is not a PNG":          []byte("<svg onload='x'/>"),
		"scan is a damaged picture":  mediatest.PNG(9, 9)[:20],
		"scan has 13 MB":             append(mediatest.PNG(9, 9), make([]byte, 13e6)...),
		"scan is an encrypted PDF":   append(mediatest.PDF(1), "<</Encrypt 7 0 R>>"...),
		"scan is a PDF that unpacks": onePage("/Filter /FlateDecode", deflate(make([]byte, 65<<20))),
		"scan is a PDF with no":      []byte("%PDF-1.7\n"),
	} {
		if _, err := media.Inspect("scan", data); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func picture(width, height int) model.Part {
	return model.Part{Name: "a.png", Type: model.PNG, Width: width, Height: height}
}

func TestTokensFollowEachProvidersFormula(t *testing.T) {
	for _, c := range []struct {
		model                string
		width, height, count int
	}{
		{"anthropic/claude-sonnet-5-5", 1000, 1000, 1333},
		{"bedrock/us.anthropic.claude-opus-5", 200, 200, 64},
		{"openrouter/anthropic/claude-haiku-5.5", 4000, 3000, 4784},
		{"openai/gpt-6.2-sol", 1024, 1024, 1229},
		{"azure/gpt-5.5", 4000, 3000, 3000},
		{"gemini/gemini-3.8-flash", 4000, 3000, 1120},
		{"openai/gpt-4o", 100, 100, 6404},
	} {
		if got := media.VisionOf(c.model).Tokens(picture(c.width, c.height)); got < c.count || got > c.count+100 {
			t.Errorf("%s: %d tokens are reserved for a picture that counts %d", c.model, got, c.count)
		}
	}
}

// onePage returns a PDF of one page, with a stream that has this dictionary.
func onePage(dictionary string, data []byte) []byte {
	return fmt.Appendf(mediatest.PDF(1), "9 0 obj\n<< %s >>\nstream\n%s\nendstream\nendobj\n%%%%EOF\n", dictionary, data)
}

func TestAPageOfSmallPrintIsReservedByItsText(t *testing.T) {
	const lines, lineBytes = 2000, len("2026-01-31 4711 (EUR) 1,234.56")
	literal := bytes.Repeat([]byte(`BT (2026-01-31 4711 (EUR) 1,234.56) Tj ET `), lines)
	kerned := bytes.Repeat([]byte(`BT [(2026-01-31 4711 \(EUR) -20.5 (\) 1,234.56)] TJ ET `), lines)
	hexadecimal := bytes.Repeat(fmt.Appendf(nil, "/P <</MCID 0>> BDC BT <%x> ' ET EMC ", "2026-01-31 4711 (EUR) 1,234.56"), lines)
	armoured := make([]byte, ascii85.MaxEncodedLen(len(deflate(literal))))
	armoured = append(armoured[:ascii85.Encode(armoured, deflate(literal))], "~>"...)
	blank := media.Claude.Tokens(model.Part{Type: model.PDF, Pages: 1})

	for name, pdf := range map[string][]byte{
		"plain":       onePage("", literal),
		"compressed":  onePage("/Filter /FlateDecode", deflate(literal)),
		"armoured":    onePage("/Filter [/ASCII85Decode /FlateDecode]", armoured),
		"kerned":      onePage("", kerned),
		"hexadecimal": onePage("", hexadecimal),
	} {
		p, err := media.Inspect("", pdf)
		if got := media.Claude.Tokens(p); err != nil || got < lines*lineBytes || got > blank+lines*lineBytes*5/4 {
			t.Errorf("%s: %d tokens are reserved for %d bytes of text, %v", name, got, lines*lineBytes, err)
		}
	}
	for name, pdf := range map[string][]byte{
		"a picture":       onePage("/Subtype /Image", literal),
		"a font's table":  onePage("", bytes.Repeat([]byte("1 beginbfchar <0012> <0041> endbfchar "), lines)),
		"a line of print": onePage("", literal[:100]),
	} {
		p, err := media.Inspect("", pdf)
		if got := media.Claude.Tokens(p); err != nil || got != blank {
			t.Errorf("%s: %d tokens are reserved, want %d, %v", name, got, blank, err)
		}
	}
}

func TestAModelIsSentOnlyWhatItTakes(t *testing.T) {
	heavy := picture(10, 10)
	heavy.Data = make([]byte, 5e6)
	book := model.Part{Name: "book.pdf", Type: model.PDF, Pages: 101}
	claude := media.Viewer{Name: "anthropic/claude", Vision: media.Claude, Context: 1e6}
	for _, c := range []struct {
		viewer media.Viewer
		files  []model.Part
		want   string
	}{
		{claude, []model.Part{heavy, book, picture(8000, 10)}, ""},
		{claude, []model.Part{picture(8001, 10)}, "a.png: it has 8001 by 10 pixels"},
		{claude, slices.Repeat([]model.Part{picture(2001, 10)}, 21), "2000 a side"},
		{claude, slices.Repeat([]model.Part{picture(1, 1)}, 601), "601 pictures"},
		{claude, slices.Repeat([]model.Part{heavy}, 5), "25 MB of files"},
		{media.Viewer{Name: "tokyo/claude", Cloud: "bedrock", Vision: media.Claude}, []model.Part{heavy}, "the limit for a picture is 3.75 MB"},
		{media.Viewer{Vision: media.Claude, Context: 200_000}, []model.Part{book}, "book.pdf: that makes 101 pages"},
		{media.Viewer{Vision: media.Pictures}, []model.Part{book}, "no PDF"},
		{media.Viewer{Vision: media.None}, []model.Part{heavy}, "reads only text"},
		{media.Viewer{Name: "claude-proxy/llama", Vision: media.VisionOf("claude-proxy/llama")}, []model.Part{heavy}, "not known to see"},
	} {
		if err := c.viewer.Check(c.files); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func FuzzInspect(f *testing.F) {
	f.Add(mediatest.PNG(2, 2))
	f.Add(mediatest.PDF(2))
	f.Add(packed(mediatest.PDF(2)))
	f.Add(onePage("", []byte(`BT [(a \) (b)) 4 <0012>] TJ ET`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := media.Inspect("f", data)
		if err == nil && (media.Estimate(p) <= 0 || media.Any.Tokens(p) < media.Estimate(p)) {
			t.Errorf("%d by %d with %d pages has no sound count", p.Width, p.Height, p.Pages)
		}
	})
}

func TestAMarkNearAFilesStartIsNotItsEnd(t *testing.T) {
	var plain bytes.Buffer
	_ = jpeg.Encode(&plain, image.NewGray(image.Rect(0, 0, 30, 20)), nil)
	thumbnail := []byte("\xff\xe1\x00\x06\xff\xd8\xff\xd9")
	photo := slices.Concat(plain.Bytes()[:2], thumbnail, plain.Bytes()[2:])
	forTheWeb := append([]byte("%PDF-1.5\n%%EOF\n"), mediatest.PDF(1)...)
	for _, data := range [][]byte{photo, forTheWeb} {
		_, whole := media.Inspect("scan", data)
		_, cut := media.Inspect("scan", data[:len(data)-6])
		if whole != nil || cut == nil {
			t.Errorf("%.4q gave %v, and without its end %v", data, whole, cut)
		}
	}
}
