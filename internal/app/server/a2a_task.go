package server

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/journal"
)

// serveCard describes the project as an agent whose skills are its workflows,
// or one workflow as an agent of its own.
func (s *Server) serveCard(w http.ResponseWriter, r *http.Request, _ caller) error {
	workflows, err := s.workflows(r.Context())
	if err != nil {
		return err
	}
	at := &url.URL{Scheme: "http", Host: r.Host, Path: "/a2a"}
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		at.Scheme = "https"
	}
	modes := []string{"text/plain", "application/json"}
	card := a2a.AgentCard{
		Name:                 "Convoke",
		Description:          `Runs workflows. Choose one with {"skill": ID} in a message's metadata.`,
		Version:              s.opts.Version,
		Capabilities:         a2a.AgentCapabilities{Streaming: true},
		DefaultInputModes:    modes,
		DefaultOutputModes:   modes,
		SecuritySchemes:      a2a.NamedSecuritySchemes{"token": a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"}},
		SecurityRequirements: a2a.SecurityRequirementsOptions{{"token": {}}},
	}
	names := slices.Sorted(maps.Keys(workflows))
	if name := r.PathValue("workflow"); name != "" {
		if !slices.Contains(names, name) {
			return refuse(http.StatusNotFound, "there is no workflow %q: choose from %s", name, strings.Join(names, ", "))
		}
		names = []string{name}
		at = at.JoinPath(name)
		card.Name = name
		card.Description = cmp.Or(workflows[name].Description, name)
	}
	for _, name := range names {
		card.Skills = append(card.Skills, a2a.AgentSkill{ID: name, Name: name, Tags: []string{"workflow"},
			Description: strings.TrimSpace(workflows[name].Description + "\nIt takes text, or data with this schema: " + string(workflows[name].Input))})
	}
	card.SupportedInterfaces = []*a2a.AgentInterface{a2a.NewAgentInterface(at.String(), a2a.TransportProtocolJSONRPC)}
	return reply(w, http.StatusOK, card)
}

// A taskID is a run's id and, after a tilde, the context that its caller chose,
// if any. So the server need not remember that.
type taskID string

func newTaskID(run, context string) taskID { return taskID(strings.TrimSuffix(run+"~"+context, "~")) }

func (id taskID) run() string {
	run, _, _ := strings.Cut(string(id), "~")
	return run
}

// task returns a run's result as a task. A request that is no question waits
// for an authorisation, which the caller cannot give.
func (id taskID) task(res journal.Result) *a2a.Task {
	run, context, _ := strings.Cut(string(id), "~")
	task := &a2a.Task{ID: a2a.TaskID(id), ContextID: cmp.Or(context, run), Metadata: map[string]any{"run": run, "usage": res.Usage}}
	if len(res.Warnings) > 0 {
		task.Metadata["warnings"] = res.Warnings
	}
	say := func(state a2a.TaskState, parts ...*a2a.Part) {
		task.Status = a2a.TaskStatus{State: state, Message: a2a.NewMessageForTask(a2a.MessageRoleAgent, task, parts...)}
	}
	switch res.Status {
	case journal.StatusRunning:
		task.Status.State = a2a.TaskStateWorking
	case journal.StatusStopped:
		say(a2a.TaskStateWorking, a2a.NewTextPart("The run was interrupted, and goes on when it is resumed."))
	case journal.StatusDone:
		task.Status.State = a2a.TaskStateCompleted
		task.Artifacts = []*a2a.Artifact{{ID: "output", Name: "output", Parts: a2a.ContentParts{outputPart(res.Output)}}}
	case journal.StatusFailed:
		say(a2a.TaskStateFailed, a2a.NewTextPart(res.Decode(nil).Error()))
	case journal.StatusCancelled:
		task.Status.State = a2a.TaskStateCanceled
	case journal.StatusWaiting:
		if q, ok := firstQuestion(res.Requests); ok {
			say(a2a.TaskStateInputRequired, a2a.NewTextPart(q.Summary), a2a.NewDataPart(q))
		} else {
			say(a2a.TaskStateAuthRequired, a2a.NewTextPart("The run waits for a person's answer."), a2a.NewDataPart(map[string]any{"requests": res.Requests}))
		}
	}
	return task
}

func firstQuestion(requests []journal.Request) (journal.Request, bool) {
	if i := slices.IndexFunc(requests, func(q journal.Request) bool { return q.Kind == journal.Question }); i >= 0 {
		return requests[i], true
	}
	return journal.Request{}, false
}

// outputPart is text for a string or an agent's plain reply, and otherwise data.
func outputPart(output json.RawMessage) *a2a.Part {
	var value any
	_ = json.Unmarshal(output, &value) // no output is null
	if fields, ok := value.(map[string]any); ok && len(fields) == 1 && fields["text"] != nil {
		value = fields["text"]
	}
	if text, ok := value.(string); ok || value == nil {
		return a2a.NewTextPart(text)
	}
	return a2a.NewDataPart(output)
}

// contentOf returns a message's one data part, or its text.
func contentOf(parts a2a.ContentParts) (any, error) {
	if data := parts[0].Data(); data != nil && len(parts) == 1 {
		if err := text.CheckExact(data); err != nil {
			return nil, a2a.NewError(a2a.ErrInvalidParams, err.Error())
		}
		return data, nil
	}
	var lines []string
	for _, p := range parts {
		text, ok := p.Content.(a2a.Text)
		if !ok {
			return nil, a2a.NewError(a2a.ErrUnsupportedContentType, "send text, or one data part alone")
		}
		lines = append(lines, string(text))
	}
	return strings.Join(lines, "\n"), nil
}
