package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/journal"
)

func (s *Server) serveA2A(w http.ResponseWriter, r *http.Request, c caller) error {
	a2asrv.NewJSONRPCHandler(agent{s, c, r.PathValue("workflow")}, a2asrv.WithTransportKeepAlive(keepAlive)).ServeHTTP(w, r)
	return nil
}

// An agent answers one caller in A2A. A task is a run, and is read from the
// journal, so there is no task store to keep in step.
type agent struct {
	s      *Server
	caller caller
	// workflow is empty if each message chooses its own.
	workflow string
}

func (a agent) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	id, err := a.receive(ctx, req)
	if err == nil && (req.Config == nil || !req.Config.ReturnImmediately) {
		_, err = a.s.await(ctx, id.run(), nil)
	}
	if err != nil {
		return nil, a.explain(err)
	}
	return a.GetTask(ctx, &a2a.GetTaskRequest{ID: a2a.TaskID(id)})
}

func (a agent) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if id, err := a.receive(ctx, req); err != nil {
			yield(nil, a.explain(err))
		} else {
			a.stream(ctx, id, false, yield)
		}
	}
}

func (a agent) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) { a.stream(ctx, taskID(req.ID), true, yield) }
}

// stream yields a task, its progress, and its state once it is idle.
func (a agent) stream(ctx context.Context, id taskID, subscribed bool, yield func(a2a.Event, error) bool) {
	task, err := a.GetTask(ctx, &a2a.GetTaskRequest{ID: a2a.TaskID(id)})
	if err == nil && subscribed && task.Status.State.Terminal() {
		err = a2a.NewError(a2a.ErrUnsupportedOperation, "the task is over: get it instead")
	}
	if err != nil {
		yield(nil, err)
		return
	}
	if !yield(task, nil) || task.Status.State != a2a.TaskStateWorking {
		return
	}
	left := errors.New("the caller has left")
	res, err := a.s.await(ctx, id.run(), func(text string) error {
		if !yield(a2a.NewStatusUpdateEvent(task, a2a.TaskStateWorking, a2a.NewMessageForTask(a2a.MessageRoleAgent, task, a2a.NewTextPart(text))), nil) {
			return left
		}
		return nil
	})
	if err != nil {
		if !errors.Is(err, left) {
			yield(nil, a.explain(err))
		}
		return
	}
	task = id.task(res)
	for _, artifact := range task.Artifacts {
		if !yield(&a2a.TaskArtifactUpdateEvent{TaskID: task.ID, ContextID: task.ContextID, Artifact: artifact, LastChunk: true}, nil) {
			return
		}
	}
	yield(&a2a.TaskStatusUpdateEvent{TaskID: task.ID, ContextID: task.ContextID, Status: task.Status}, nil)
}

// receive starts the run that a message asks for, or answers its task's
// question. The same message twice does either only once.
func (a agent) receive(ctx context.Context, req *a2a.SendMessageRequest) (taskID, error) {
	m := req.Message
	if m == nil || m.ID == "" || len(m.Parts) == 0 || slices.Contains(m.Parts, nil) {
		return "", refuse(http.StatusBadRequest, "a message needs a messageId and parts")
	}
	content, err := contentOf(m.Parts)
	if err != nil {
		return "", err
	}
	digest := digest.Of([]byte(m.ID))[:16]
	if m.TaskID != "" {
		return taskID(m.TaskID), a.reply(ctx, taskID(m.TaskID).run(), content, "a model over A2A in message "+digest+" (token "+a.caller.name+")")
	}
	inMessage, _ := m.Metadata["skill"].(string)
	inRequest, _ := req.Metadata["skill"].(string)
	workflow := cmp.Or(a.workflow, inMessage, inRequest)
	if workflow == "" {
		return "", refuse(http.StatusBadRequest, `name a workflow: put {"skill": NAME} in the message's metadata, or use the agent at /a2a/NAME`)
	}
	id := a.caller.prefix() + digest
	run, err := a.s.start(ctx, id, func(ctx context.Context) (string, error) {
		return a.s.rt.Start(ctx, workflow, content, engine.WithID(id))
	})
	return newTaskID(run, m.ContextID), err
}

// reply answers a run's first open question, or the one that content names.
// by is particular to the message, and so shows whether that has come before.
func (a agent) reply(ctx context.Context, run string, content any, by string) error {
	if err := a.caller.sees(run); err != nil {
		return err
	}
	res, err := a.s.result(ctx, run)
	if err != nil {
		return err
	}
	for e, err := range a.s.rt.Store().Outline(ctx, run) {
		if err != nil {
			return err
		}
		if e.Kind == journal.Answered {
			if earlier, _ := journal.Decode[journal.Answer](e); earlier.By == by {
				return a.s.dispatchIfStopped(ctx, run)
			}
		}
	}
	q, ok := firstQuestion(res.Requests)
	if !ok {
		return a2a.NewError(a2a.ErrUnsupportedOperation, "the task has no open question, and only a person can answer any other request")
	}
	answer, err := answerIn(content, q)
	if err != nil {
		return err
	}
	answer.By = by
	_, err = a.s.answerAsModel(ctx, a.caller, answer)
	return err
}

// answerIn reads a message's content as an answer. It is to q, unless it is data that names another request.
func answerIn(content any, q journal.Request) (journal.Answer, error) {
	text, isText := content.(string)
	switch {
	case isText && slices.Equal(q.Options, []string{journal.OptionReply}):
		return journal.Answer{Request: q.ID, Option: journal.OptionReply, Text: text}, nil
	case isText:
		return journal.Answer{Request: q.ID, Option: strings.TrimSpace(text)}, nil
	}
	// It is not decoded into the answer, whose other fields are not a caller's to set.
	var given struct{ Request, Option, Text string }
	data, err := plainjson.Marshal(content)
	if err == nil {
		err = decode(bytes.NewReader(data), &given)
	}
	return journal.Answer{Request: cmp.Or(given.Request, q.ID), Option: given.Option, Text: given.Text}, err
}

func (a agent) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	id := taskID(req.ID)
	res, err := a.s.result(ctx, id.run())
	err = cmp.Or(a.caller.sees(id.run()), err)
	if err != nil {
		return nil, a.explain(err)
	}
	return id.task(res), nil
}

func (a agent) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	run := taskID(req.ID).run()
	if !a.caller.started(run) {
		return nil, a2a.NewError(a2a.ErrTaskNotFound, "you started no such task")
	}
	if err := a.s.cancel(ctx, run); errors.Is(err, journal.ErrFinal) {
		return nil, a2a.NewError(a2a.ErrTaskNotCancelable, err.Error())
	} else if err != nil {
		return nil, a.explain(err)
	}
	return a.GetTask(ctx, &a2a.GetTaskRequest{ID: req.ID})
}

// explain is [Server.explain] in A2A's terms.
func (a agent) explain(err error) error {
	if errors.As(err, new(*a2a.Error)) {
		return err
	}
	r := a.s.explain(err)
	switch r.status {
	case http.StatusBadRequest, http.StatusConflict:
		return a2a.NewError(a2a.ErrInvalidParams, r.Message)
	case http.StatusNotFound:
		return a2a.NewError(a2a.ErrTaskNotFound, r.Message)
	case http.StatusForbidden, http.StatusTooManyRequests:
		return a2a.NewError(a2a.ErrUnsupportedOperation, r.Message)
	}
	return a2a.NewError(a2a.ErrInternalError, r.Message)
}

func (agent) ListTasks(context.Context, *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "GET /v1/runs lists the runs")
}

func (agent) GetTaskPushConfig(context.Context, *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (agent) ListTaskPushConfigs(context.Context, *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (agent) CreateTaskPushConfig(context.Context, *a2a.PushConfig) (*a2a.PushConfig, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (agent) DeleteTaskPushConfig(context.Context, *a2a.DeleteTaskPushConfigRequest) error {
	return a2a.ErrPushNotificationNotSupported
}

func (agent) GetExtendedAgentCard(context.Context, *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return nil, a2a.ErrUnsupportedOperation
}
