package agent

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text"
)

// A delegate's long answer reaches its parent in parts. The parent gets the next by
// repeating its call, which then runs no agent and spends no hop. So it needs no
// other tool, and a parent that has read enough pays for no more.

// A remainder is what is left of one answer.
type remainder struct{ key, text string }

// answerKey stands for a delegate and its input.
func answerKey(delegate string, args json.RawMessage) string {
	return delegate + " " + normalised(args)
}

// firstPart returns as much of an answer as fits in room bytes, and keeps the rest under key.
func firstPart(key, answer string, room int) outcome {
	part := text.Prefix(answer, room)
	o := outcome{left: remainder{key, answer[len(part):]}}
	o.Text = part
	if o.left.text != "" {
		o.Text += fmt.Sprintf("\n[cut: %d more bytes. To read on, make this same call again.]", len(o.left.text))
	}
	return o
}

// keep is called between batches of calls, never during one, so that a resume gives each call the same part.
func (u *usage) keep(left remainder) {
	if left.text == "" {
		delete(u.unread, left.key)
	} else {
		u.unread[left.key] = left.text
	}
}

// noteUnread tells the user of each answer that the agent ends without having read.
func (a *session) noteUnread() {
	for i, key := range slices.Sorted(maps.Keys(a.used.unread)) {
		delegate, _, _ := strings.Cut(key, " ")
		a.scope.Sub("unread-" + strconv.Itoa(i+1)).Note(record.Note{Kind: record.NoteGap, Agent: a.def.Name,
			Message: fmt.Sprintf("%s did not read the last %d bytes of an answer from %s", a.def.Name, len(a.used.unread[key]), delegate)})
	}
}
