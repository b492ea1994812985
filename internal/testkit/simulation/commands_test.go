package simulation_test

import (
	"fmt"
	"time"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// command returns a line for the sandbox that never fails if it is given values.
// It edits in two halves, so that repeating or losing either changes the files.
func command(word string) string {
	return fmt.Sprintf(`printf '%%s' "%s" >> log.txt; sleep 0.02; echo ' is logged' >> log.txt; cat app.ini; ! grep -q 'masked:' log.txt`, word)
}

// commandStored may interrupt the process while a command runs, or while its
// edits are recorded. That takes real time, and so does the wait.
func (r *run) commandStored() {
	if !r.happens(r.commandInterrupts) {
		return
	}
	r.commandInterrupts *= 2 // so that the run ends
	delay := time.Duration(r.IntN(80)) * time.Millisecond
	interrupt := r.interrupt
	r.people.Go(func() {
		time.Sleep(delay)
		interrupt()
	})
}

// auditCommands checks that no interruption is stored as a command's failure.
func (r *run) auditCommands() {
	running := map[journal.Key]bool{}
	for _, e := range r.events {
		switch {
		case is(e, journal.Started, journal.Tool):
			call := decode[record.ToolIntent](r, e)
			if running[e.Key] {
				r.counts["commands cut off"]++
			}
			running[e.Key] = call.Tool == "shell" && call.Decision.Runs()
		case is(e, journal.Finished, journal.Tool) && running[e.Key]:
			running[e.Key] = false
			r.counts["commands"]++
			if res := decode[record.Outcome[record.ToolResult]](r, e).Value; res.Failed {
				r.broke(3, "the command at %s is stored as failed: %s", e.Key, res.Text)
			}
		}
	}
}
