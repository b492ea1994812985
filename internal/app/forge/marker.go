package forge

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/record"
)

// A marker is a hidden first line that says what a comment is. It counts only in
// a comment of the token's own account, and only there, where no model's word and
// no text from the change can stand.
//
//	<!-- convoke:summary ID MEMORY DONE -->
//	<!-- convoke:finding KEY open -->
const summaryMarker = "<!-- convoke:summary "

var threadMarker = regexp.MustCompile(`^<!-- convoke:finding (\w+) (open|closed) -->\s*`)

// A state is what one review leaves for the next, in the summary's marker.
type state struct {
	// id names the review, and starts with its commit's [shortID]. memory is encoded. Both
	// are empty until a review has been posted.
	id, memory string
	// done names the commands that have been carried out, or have expired.
	done []string
}

func shortID(commit string) string { return commit[:7] }

// replaces reports whether s is that of a review which was posted after tie's began.
func (s state) replaces(tie record.Pull) bool {
	return s.id != "" && s.id != tie.After && s.id != tie.ID
}

func (s state) marker() string {
	return summaryMarker + strings.Join(append([]string{s.id, s.memory}, s.done...), " ") + " -->\n"
}

// parseState reads whatever is left of a summary's marker. Damage to the memory
// shows when that is decoded.
func parseState(body string) state {
	line, _, _ := strings.Cut(strings.TrimPrefix(body, summaryMarker), "\n")
	line, _, _ = strings.Cut(line, "-->")
	id, rest, _ := strings.Cut(line, " ")
	memory, done, _ := strings.Cut(rest, " ")
	return state{id: id, memory: memory, done: strings.Fields(done)}
}

func markThread(key string, open bool) string {
	word := "closed"
	if open {
		word = "open"
	}
	return "<!-- convoke:finding " + key + " " + word + " -->\n"
}

// A page is a pull request's comments, by what they are.
type page struct {
	// summary is nil if there is none yet.
	summary *comment
	// threads are the first comments of Convoke's threads, by their findings' keys.
	threads map[string]postedThread
	// copies are those that repeat the summary or a thread.
	copies []comment
	// others are the comments that Convoke did not write.
	others []comment
}

func (p page) state() state {
	if p.summary == nil {
		return state{}
	}
	return parseState(p.summary.body)
}

type postedThread struct {
	comment
	open bool
	// text is the body without its marker.
	text string
}

// pageOf sorts comments by what they are. If two jobs that ran at once have each
// posted the same thing, the lower id counts. So no two jobs remove each other's.
func pageOf(comments []comment, self account) page {
	p := page{threads: map[string]postedThread{}}
	var marked []comment
	for _, c := range comments {
		isSummary := !c.onLine && strings.HasPrefix(c.body, summaryMarker)
		isThread := c.onLine && threadMarker.MatchString(c.body)
		if c.author.id == self.id && (isSummary || isThread) {
			marked = append(marked, c)
		} else {
			p.others = append(p.others, c)
		}
	}
	slices.SortFunc(marked, func(a, b comment) int { return cmp.Compare(a.id, b.id) })
	// A comment is listed twice if the pages shift while they are read. It is no copy of itself.
	marked = slices.CompactFunc(marked, func(a, b comment) bool { return a.id == b.id && a.onLine == b.onLine })
	for _, c := range marked {
		switch m := threadMarker.FindStringSubmatch(c.body); {
		case m == nil && p.summary == nil:
			p.summary = &c
		case m != nil && p.threads[m[1]].body == "":
			p.threads[m[1]] = postedThread{comment: c, open: m[2] == "open", text: c.body[len(m[0]):]}
		default:
			p.copies = append(p.copies, c)
		}
	}
	return p
}
