package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/flow"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/engine/toolbox"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/tools/sandbox"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// Resume drives a run until it is done, has failed or waits for a person, and
// returns its result. Finished work is read back, and a failed run tries again
// what failed it. Resuming a run that is over only returns its result. It
// never leaves a run waiting for a request whose deadline has passed.
//
// None of those endings is an error: look at the result's Status, or call its
// Decode. With an error, such as that of ctx, the run can be resumed later.
// If another process is driving the run, the error is [journal.ErrOwned].
func (rt *Runtime) Resume(ctx context.Context, run string, opts ...ResumeOption) (journal.Result, error) {
	var why record.Resumption
	for _, opt := range opts {
		opt(&why)
	}
	for {
		res, err := rt.claimAndDrive(ctx, run, why)
		overdue := slices.ContainsFunc(res.Requests, func(r journal.Request) bool { return r.Overdue(time.Now()) })
		if err != nil || res.Status != journal.StatusWaiting || !overdue {
			return res, err
		}
		if _, err := rt.Lapse(ctx, run, why.Queued); err != nil {
			return res, err
		}
	}
}

func (rt *Runtime) claimAndDrive(ctx context.Context, run string, why record.Resumption) (journal.Result, error) {
	owner, err := rt.store.Claim(ctx, run)
	if err != nil {
		return journal.Result{Run: run}, refusedIfKnown(err)
	}
	for again := true; again; again = errors.Is(err, journal.ErrUnseen) {
		err = rt.drive(ctx, run, owner, why)
	}
	if why.Queued && errors.As(err, new(*RefusedError)) {
		err = errors.Join(err, rt.recordStall(ctx, run, err))
	}
	// If the run reached an ending, it has been released already, and this does
	// nothing.
	_ = owner.Release(context.WithoutCancel(ctx), math.MaxInt64)
	res, readErr := journal.ResultOf(context.WithoutCancel(ctx), rt.store, run)
	res.Run = run
	return res, cmp.Or(err, readErr)
}

// A ResumeOption says why a run is resumed.
type ResumeOption func(*record.Resumption)

// FromQueue is for a server or a worker, which may be handed a run twice or late.
// It drives only a run that is stopped, so it never retries a failed one. If the
// settings let it drive none, the run's result says why.
func FromQueue(why *record.Resumption) { why.Queued = true }

// Rollback undoes a run's outside writes, newest first, and cancels the run. It
// may wait for a person like any run, and then [Runtime.Resume] carries it on.
func (rt *Runtime) Rollback(ctx context.Context, run string) (journal.Result, error) {
	return rt.Resume(ctx, run, func(why *record.Resumption) { why.Rollback = true })
}

// drive runs the workflow, or its rollback, once from the top, as [durable.Drive] does.
func (rt *Runtime) drive(ctx context.Context, run string, owner journal.Owner, why record.Resumption) error {
	history, err := journal.Read(ctx, rt.store, run)
	if err != nil {
		return err
	}
	summary := journal.Summary{Status: journal.StatusRunning}
	for _, e := range history[1:] { // assemble reads the creation
		if err := summary.Apply(e); err != nil {
			return err
		}
	}
	undoing := slices.ContainsFunc(history, journal.Event.BeginsRollback)
	why.Rollback = why.Rollback && !isRollingBack(history)
	if summary.Status.Final() && !why.Rollback || why.Queued && summary.Status != journal.StatusRunning {
		return nil
	}
	job := durable.Job{ID: run, Owner: owner, History: history}
	if why != (record.Resumption{}) {
		job.Resumption = &why
	}
	if watch := rt.opts.Watch; watch != nil {
		job.Watch = func(e journal.Event) { watch(run, e) }
	}
	e, err := rt.assemble(ctx, run, history[0])
	if err != nil {
		return err
	}
	defer e.close()
	if err := e.checkGoTools(ctx); err != nil {
		return err
	}
	if !why.Rollback && !undoing {
		e.Family, err = rt.family(ctx, run, e.Creation, history, e.Program, e.project, e.Gate.Masker)
		if err != nil {
			return err
		}
		e.Gate.Repeats = e.Family.Repeats
	}
	job.Folds = e.Folds()
	job.Owner = e.Gate.Files.WrapOwner(job.Owner)
	if c := rt.snapshotTransfer(run, e.project); c != nil && e.Workspace != nil {
		if err := c.Download(ctx, history); err != nil {
			return err
		}
		job.Owner = c.WrapOwner(job.Owner)
	}
	sealing := sealingOwner{job.Owner, e.Gate.Masker, func(ctx context.Context) error { return rt.unseal(ctx, run, e.Gate.Masker) }}
	job.Owner = sealing
	if slices.ContainsFunc(history, hasMask) {
		if err := sealing.unseal(ctx); err != nil {
			return err
		}
	}
	work := e.Rollback
	if !why.Rollback && !undoing {
		if err := cmp.Or(e.project.defs.CheckResume(e.Program, e.Creation.Providers), e.checkFiles(ctx)); err != nil {
			return refused(err)
		}
		if err := e.project.ready(ctx, e.Program, e.box); err != nil {
			return refused(err)
		}
		work = e.Forward
	}
	job.Work = func(ctx context.Context, s durable.Scope) (journal.Ending, error) {
		e.scope = s
		defer e.close() // before the run is released, as another process may then need its checkout
		return work(ctx, s)
	}
	return durable.Drive(ctx, job)
}

// isRollingBack reports whether a rollback has begun, and no cancellation has cut it short.
func isRollingBack(history []journal.Event) bool {
	for _, e := range slices.Backward(history) {
		if e.BeginsRollback() || e.Kind == journal.Cancelled {
			return e.BeginsRollback()
		}
	}
	return false
}

// checkFiles refuses a run whose recorded files are gone, before it does any work that needs them later.
func (e *wiredRun) checkFiles(ctx context.Context) error {
	if e.Workspace == nil {
		return nil
	}
	files, err := e.Workspace.Files(ctx)
	if err == nil {
		_, err = fs.ReadDir(files, ".")
	}
	return err
}

// A wiredRun is a run with its project, tools and files.
type wiredRun struct {
	*flow.Run
	project *Project
	box     *toolbox.Box
	scope   durable.Scope
	close   func()
}

// checkGoTools refuses a run if this process lacks one of its Go tools that write. It would
// go on without an approved call, or take a write for one that cannot be undone.
func (e *wiredRun) checkGoTools(ctx context.Context) error {
	for _, name := range e.Program.GoWriters {
		if found, _ := e.Gate.Toolbox.Find(ctx, []string{name}, nil); len(found) == 0 {
			return refused(fmt.Errorf("the run uses the Go tool %s, which this program lacks\n"+
				"  Carry it on from a program that has that tool, or cancel it", name))
		}
	}
	return nil
}

func (rt *Runtime) assemble(ctx context.Context, run string, created journal.Event) (*wiredRun, error) {
	var o flow.Options
	var err error
	o.Creation, err = journal.Decode[record.Creation](created)
	if err != nil {
		return nil, err
	}
	o.Program, err = rt.storedProgram(o.Creation.Program)
	if err != nil {
		return nil, err
	}
	e := new(wiredRun)
	e.project, err = rt.projectOf(ctx, o.Creation)
	if err != nil {
		return nil, refused(err)
	}
	today, err := e.project.defs.Guard()
	if err != nil {
		return nil, refused(err)
	}
	o.Rules = onTop(o.Program.Guard, today)
	o.Pool = e.project.pool
	o.Started = cmp.Or(o.Program.Started, created.Time).UTC().Truncate(time.Second)
	if onText := rt.opts.OnText; onText != nil {
		o.OnText = func(p Piece) { onText(run, p) }
	}

	e.box = rt.toolbox(run, e.project, o.Program, o.Creation.Change, func(server string, err error) {
		e.scope.Sub("mcp__" + server).Note(record.Note{Kind: record.NoteMCPLost,
			Message: "the MCP server " + server + " was lost: " + e.Gate.Masker.Text(err.Error())})
	})
	if state := o.Creation.Workspace; state != nil {
		var checkout string
		if rt.remote() {
			checkout = rand.Text() // a former owner on this machine may only be frozen, and still use its own
		}
		o.Workspace = e.project.files.Workspace(run, checkout, workspace.State(*state), workspace.Options{Share: o.Program.Workspace.Share, Prepare: e.box.Setup()})
	}
	o.Discard = e.box.Discard
	o.Remember = rt.rememberer(run, o.Creation.Change)
	e.close = sync.OnceFunc(func() {
		_ = e.box.Close() // the run's own outcome matters more
		if o.Workspace != nil {
			e.box.Discard(o.Workspace)
		}
	})
	o.Gate = gate.New(gate.Options{
		Toolbox:  rt.opts.world().Toolbox(e.box, o.Program),
		Masker:   e.project.masker(o.Program, e.box),
		Files:    &gate.FileStore{Store: rt.store, Run: run},
		Policy:   o.Program.Recovery,
		Breakers: &e.project.shared.breakers,
		Project:  e.project.dir,
	}, o.Creation, created.Time)
	e.Run = flow.New(o)
	return e, nil
}

func (rt *Runtime) toolbox(run string, p *Project, program *spec.Program, change *record.Change, onLost func(string, error)) *toolbox.Box {
	untrusted := change != nil && change.Untrusted
	return toolbox.New(toolbox.Options{Run: run, Registry: rt.registry, Program: program, Config: p.config, OnLost: onLost,
		Sandbox: sandbox.Options{StateDir: p.stateDir, ProjectDir: p.dir, Getenv: rt.opts.getenv, PrivateCache: untrusted}})
}

// ready reports a key, a price or a setting that the program lacks.
func (p *Project) ready(ctx context.Context, program *spec.Program, box *toolbox.Box) error {
	if p.configErr != nil {
		return p.configErr
	}
	_, err := p.givenKey()
	err = cmp.Or(err, p.checkModels(ctx, program), box.Check())
	if err != nil && len(p.Pending()) > 0 {
		return fmt.Errorf("%w\n  Some of the project's files do not count, as they are not trusted yet. See them with `convoke trust`", err)
	}
	return err
}

// onTop returns a run's stored rules with the current ones added. AlwaysAllow
// comes from the current rules alone, so that a permission that is taken back no
// longer applies to a waiting run.
func onTop(stored, today guard.Rules) guard.Rules {
	stored.AlwaysAllow = nil
	if reflect.DeepEqual(stored, guard.Rules{Forbidden: today.Forbidden, RequireApproval: today.RequireApproval, Input: today.Input, Output: today.Output}) {
		return today
	}
	return stored.Add(today)
}
