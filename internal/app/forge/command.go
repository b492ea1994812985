package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/text/digest"
)

// A command is a line "/convoke dismiss KEY REASON" in someone's comment.
type command struct {
	// name stays the same for as long as the comment names that key.
	name        string
	by          account
	key, reason string
}

// People copy a key with its backticks, and put a colon after it.
var commandLine = regexp.MustCompile("(?i)^/convoke\\s+dismiss\\b[\\s`]*(\\w{0,64})[`:,.]*(.*)$")

// parseCommands reads the commands with which a comment starts. One further down
// might be a quotation, or a line of the change in a block of code. If the last
// has no reason on its line, the rest of the comment is its reason.
func parseCommands(c comment) []command {
	var all []command
	rest := strings.TrimLeft(text.TrimBOM(c.body), "\r\n")
	for rest != "" {
		line, after, _ := strings.Cut(rest, "\n")
		m := commandLine.FindStringSubmatch(strings.TrimSpace(line))
		if m == nil || strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "\t") {
			break
		}
		key := strings.ToLower(m[1])
		name := digest.Of(fmt.Append(nil, c.id, c.onLine, key))[:10]
		all = append(all, command{name: name, by: c.author, key: key, reason: strings.TrimSpace(m[2])})
		rest = strings.TrimLeft(after, "\r\n")
	}
	if last := len(all) - 1; last >= 0 && all[last].reason == "" {
		all[last].reason = strings.TrimSpace(rest)
	}
	return all
}

// expired starts the name of a command that was never carried out, and now never will be.
const expired = "!"

// expire returns done with the writers' commands that next no longer fits. seen is the
// memory that their authors could see. A key outlasts its finding's code and words, so
// a command that waited for its key could dismiss what nobody has read.
func (c *Conn) expire(ctx context.Context, p page, seen, next review.Memory, done []string) ([]string, error) {
	done = slices.Clone(done)
	for _, comment := range p.others {
		for _, cmd := range parseCommands(comment) {
			if slices.Contains(done, cmd.name) || slices.Contains(done, expired+cmd.name) || next.HasSame(cmd.key, seen) {
				continue
			}
			why, err := c.whyNot(ctx, cmd.by)
			if err != nil {
				return nil, err
			}
			if why == "" { // others could fill the summary with names
				done = append(done, expired+cmd.name)
			}
		}
	}
	return done, nil
}

// applyCommands carries out the commands that are not in done. It returns done with those
// added, and a note for each that does not count.
//
// A command is carried out once only. A dismissal lapses when its code changes,
// and the old comment must not dismiss the finding anew.
func (c *Conn) applyCommands(ctx context.Context, p page, memory *review.Memory, done []string) (nowDone, notes []string, err error) {
	nowDone = slices.Clone(done)
	for _, comment := range p.others {
		for _, cmd := range parseCommands(comment) {
			if slices.Contains(nowDone, cmd.name) {
				continue
			}
			why, err := c.whyNot(ctx, cmd.by)
			if err != nil {
				return nil, nil, err
			}
			if why == "" && slices.Contains(done, expired+cmd.name) {
				why = "no finding had that key, or the finding has changed since"
			}
			if why == "" {
				why = dismiss(memory, cmd)
			}
			if why == "" {
				nowDone = append(nowDone, cmd.name)
			} else {
				notes = append(notes, fmt.Sprintf("The dismissal of %q by %s does not count: %s.", cmd.key, cmd.by.name, why))
			}
		}
	}
	const maxNotes = 5 // anyone can add to them
	return nowDone, notes[max(len(notes)-maxNotes, 0):], nil
}

// dismiss returns why it could not, or "".
func dismiss(memory *review.Memory, cmd command) string {
	if cmd.reason == "" {
		return "it gives no reason"
	}
	if first, _, _ := strings.Cut(cmd.reason, " "); memory.Has(review.CleanKey(first)) {
		return "it names several findings, and each needs a line of its own"
	}
	_, err := memory.Dismiss(cmd.key, cmd.by.name, text.Clip(cmd.reason, 500))
	switch {
	case errors.Is(err, review.ErrNoFinding):
		return "no finding that stands has that key"
	case err != nil:
		why, _, _ := strings.Cut(err.Error(), "\n")
		return why
	}
	return ""
}

// whyNot returns why an account may not dismiss findings, or "" if it may.
func (c *Conn) whyNot(ctx context.Context, who account) (string, error) {
	if why, known := c.barred[who.id]; known {
		return why, nil
	}
	ok, err := c.client.canWrite(ctx, who)
	switch {
	case ok:
		c.barred[who.id] = ""
	case err == nil, hasStatus(err, http.StatusNotFound):
		c.barred[who.id] = "that takes write access to the repository"
	case hasStatus(err, http.StatusForbidden):
		c.barred[who.id] = c.self.name + " may not see who has write access. Make it an administrator of the repository"
	default:
		return "", err
	}
	return c.barred[who.id], nil
}
