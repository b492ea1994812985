package findings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text"
)

// Thread returns a finding as the Markdown of a comment on its lines, in at most
// limit bytes. Its suggestion goes in a block of the given language, which a forge
// applies with one click. With no language, it is only shown.
func Thread(f review.Finding, language string, limit int) string {
	body := thread(f, language)
	if len(body) > limit {
		f.Proof = nil
		body = thread(f, language) + "\n\nThe proof is too long to show here."
	}
	if len(body) > limit {
		body = thread(shortened(f), "") + "\n\nThis finding was too long to show in full."
	}
	return body
}

// IsThreadOf reports whether a thread's text has a finding's severity and the start of its complaint.
func IsThreadOf(body string, f review.Finding) bool {
	issue, _, _ := strings.Cut(markdownDetails([]Detail{{Text: f.Issue}}), "\n")
	return strings.HasPrefix(body, "**"+string(f.Severity)+"**") && strings.Contains(body, text.Prefix(issue, 60))
}

// thread leaves out the place and the code, which the forge shows above it.
func thread(f review.Finding, language string) string {
	f.Earlier = false
	heading := fmt.Sprintf("**%s** · %s", plain.Markdown(string(f.Severity)), plain.Markdown(sources(f)+" · "+strings.Join(Marks(f), ", ")))
	click := ""
	if code, ok := replacement(f); ok && language != "" {
		if block := suggestionBlock(language, code); block != "" {
			click = suggestion(f).Label + ":\n\n" + block
			f.Suggestion = nil
		}
	}
	blocks := []string{
		heading,
		markdownDetails(append([]Detail{{Text: f.Issue}}, Details(f)...)),
		click,
		markdownProof(f),
		"<sub>Not a defect? Comment `/convoke dismiss " + plain.Line(f.Key) + " REASON`</sub>",
	}
	return strings.Join(slices.DeleteFunc(blocks, func(block string) bool { return block == "" }), "\n\n")
}

// suggestionBlock returns "" for code that cannot stand in a fenced block.
func suggestionBlock(language, code string) string {
	if code == "" {
		return "```" + language + "\n```" // with a blank line, it would leave one
	}
	if block := plain.MarkdownCode(language, code+"\n"); strings.HasPrefix(block, "```") {
		return block
	}
	return ""
}

// shortened returns a finding that is small even when all of it must be escaped.
func shortened(f review.Finding) review.Finding {
	f.Proof = nil
	f.Suggestion = nil
	for _, s := range []*string{&f.Issue, &f.Exploit, &f.Fix, &f.Reason, &f.Code, &f.Quote} {
		*s = text.Clip(*s, 800)
	}
	return f
}

// Ending returns a line of Markdown that says what became of a finding which no
// longer stands in the review of a commit. It is empty if the review cannot tell.
func Ending(r Result, key, commit string) string {
	hasKey := func(f review.Finding) bool { return f.Key == key }
	var what, why string
	if i := slices.IndexFunc(r.Fixed, hasKey); i >= 0 {
		what = fmt.Sprintf("Fixed in %.7s", commit)
		why = r.Fixed[i].Reason
	} else if i := slices.IndexFunc(r.Dismissed, hasKey); i >= 0 {
		what = "Dismissed"
		why = r.Dismissed[i].Reason
		if by := r.Dismissed[i].DismissedBy; by != "" {
			what += " by " + by
		}
	} else if r.Verdict != review.Incomplete {
		what = fmt.Sprintf("The review of %.7s no longer has this finding", commit)
	} else {
		return ""
	}
	return strings.TrimSpace("> ✓ **" + plain.Markdown(what) + ".** " + markdownLine(why, 800))
}

// A Summary is the one comment that stands for a review on a pull request.
type Summary struct {
	Result Result
	// Commit is the one that was reviewed.
	Commit string
	// Threads holds the URLs of the findings that have a thread, by key.
	Threads map[string]string
}

// Markdown lists every finding, and shows in full those that have no thread. It
// leaves out what does not fit in limit bytes, and says so.
func (s Summary) Markdown(limit int) string {
	const cut = "\nSome of this review does not fit in a comment. The job's output has all of it.\n"
	foot := fmt.Sprintf("\n<sub>Convoke reviewed %.7s.", s.Commit)
	if len(s.Result.Findings) > 0 {
		foot += " To overrule a finding, someone with write access comments `/convoke dismiss KEY REASON`"
	}
	foot += "</sub>"
	var b strings.Builder
	whole := true
	for _, block := range s.blocks() {
		if b.Len()+len(block)+len(cut)+len(foot) > limit {
			whole = false
			continue
		}
		b.WriteString(block)
	}
	if !whole {
		b.WriteString(cut)
	}
	return b.String() + foot
}

// blocks returns the parts of a summary. Any can be left out without harm to the next.
func (s Summary) blocks() []string {
	blocks := []string{"### " + plain.Markdown(Headline(s.Result, false)) + "\n\n"}
	var inFull []string
	for _, f := range s.Result.Findings {
		blocks = append(blocks, s.line(f))
		if s.Threads[f.Key] == "" {
			inFull = append(inFull, "\n#### "+plain.Markdown(title(f))+"\n\n"+markdownBody(f)+"\n")
		}
	}
	for _, section := range sections(s.Result) {
		blocks = append(blocks, "\n**"+section.title+"**\n\n")
		for _, item := range section.items {
			blocks = append(blocks, "- "+markdownLine(item, 600)+"\n")
		}
	}
	return append(blocks, inFull...)
}

func (s Summary) line(f review.Finding) string {
	place := plain.Markdown(Place(f))
	if url := s.Threads[f.Key]; url != "" {
		place = "[" + place + "](<" + url + ">)"
	}
	age := "new"
	if f.Earlier {
		age = "still stands"
	}
	issue, _, _ := strings.Cut(strings.TrimSpace(f.Issue), "\n")
	return fmt.Sprintf("- **%s** %s · `%s` · %s  \n  %s\n",
		plain.Markdown(string(f.Severity)), place, plain.Line(f.Key), age, markdownLine(issue, 300))
}

// markdownLine returns the start of some prose as one line, in which code is shown as code.
func markdownLine(prose string, limit int) string {
	return plain.MarkdownProse(strings.Join(strings.Fields(text.Clip(prose, limit)), " "))
}
