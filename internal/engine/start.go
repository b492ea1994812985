package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// MaxInput is the size in bytes of the largest input, as JSON.
const MaxInput = 16 << 20

// A RunOption says more about a run that is started.
type RunOption func(*request)

// WithID names the run. Starting an existing run with the same workflow and
// input is harmless, and returns that run. An empty id is refused.
func WithID(id string) RunOption { return func(r *request) { r.id = id } }

// NewRunID returns an id of the kind that a run gets without [WithID].
func NewRunID() string {
	var random [6]byte
	_, _ = rand.Read(random[:]) // it never fails
	return "r-" + hex.EncodeToString(random[:])
}

// WithBudget replaces the run's limit on money. A workflow's own can still narrow it.
func WithBudget(limit model.USD) RunOption { return func(r *request) { r.budget = &limit } }

// WithModel gives every agent one model, as PROVIDER/MODEL.
func WithModel(name string) RunOption { return func(r *request) { r.model = name } }

// WithTrust trusts the project's files as they are now, for this run only.
func WithTrust() RunOption { return func(r *request) { r.trust = true } }

// WithWarnings has f called with each warning about the run's definitions.
func WithWarnings(f func(Problem)) RunOption { return func(r *request) { r.warn = f } }

// WithTraceparent makes the run part of a W3C trace. The default is TRACEPARENT.
func WithTraceparent(header string) RunOption { return func(r *request) { r.traceparent = header } }

type request struct {
	id, model, traceparent, from string
	budget                       *model.USD
	trust                        bool
	warn                         func(Problem)
	// memory is what a review starts from, if that is not this machine's.
	memory *review.Memory
	pull   *record.Pull
	// reviewed is the review that a fix follows, and mend holds the keys of its findings.
	reviewed *record.Creation
	mend     []string
}

func newRequest(opts []RunOption) request {
	r := request{id: NewRunID(), warn: func(Problem) {}}
	for _, opt := range opts {
		opt(&r)
	}
	return r
}

// Run is [Runtime.Start] and then [Runtime.Resume].
func (rt *Runtime) Run(ctx context.Context, name string, input any, opts ...RunOption) (journal.Result, error) {
	run, err := rt.Start(ctx, name, input, opts...)
	if err != nil {
		return journal.Result{}, err
	}
	return rt.Resume(ctx, run)
}

// Start checks and records a run of the named workflow, or else agent, and
// returns its id. Nothing is called until [Runtime.Resume].
//
// input is anything that encodes as a JSON object, or a string for the first
// required string field. A fault in it or in the project is a [*RefusedError].
func (rt *Runtime) Start(ctx context.Context, name string, input any, opts ...RunOption) (string, error) {
	d, err := rt.draft(ctx, "", opts)
	if err == nil {
		err = d.prepare(ctx, name, input)
	}
	if err == nil {
		return d.id, d.create(ctx)
	}
	// Whoever repeats a start after the project has changed must not conclude that nothing was started.
	if found, findErr := journal.Find(ctx, rt.store, newRequest(opts).id); findErr == nil {
		err = duplicate(fmt.Sprintf("run %s exists and is %s, but this start cannot be compared with it: %v", found.Run, found.Status, err))
	}
	return "", refused(err)
}

// A draft is a run that is not recorded yet.
type draft struct {
	request
	record.Creation
	rt      *Runtime
	project *Project
	program *spec.Program
	masker  *secrets.Masker
	// contents holds the data of the input's files.
	contents []journal.Blob
	// given is what the caller asked for, with its secrets. Only a repeated start reads it.
	given any
	// remembers says that the run is a review, and so has a memory.
	remembers bool
	// recorded holds the states that are kept for the run. The first has the files as they were found.
	recorded []workspace.State
}

// draft begins a run whose definitions come from revision, if that is not empty.
func (rt *Runtime) draft(ctx context.Context, revision string, opts []RunOption) (d *draft, err error) {
	d = &draft{request: newRequest(opts), rt: rt}
	if d.id == "" {
		// An unset variable must not start a new run each time, which would repeat its writes.
		return nil, errors.New("the run id is empty\n  Check the variable or the command that gives it")
	}
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	if len(d.id) > 100 || strings.Trim(d.id, letters+"._-") != "" || !strings.Contains(letters, d.id[:1]) {
		return nil, fmt.Errorf("the run id %q must be at most 100 letters, digits, dots, dashes and underscores, and start with a letter or digit", d.id)
	}
	d.Project = rt.project.dir
	d.Revision = revision
	d.Traceparent = cmp.Or(d.traceparent, rt.opts.getenv("TRACEPARENT"))
	d.project, err = rt.projectOf(ctx, d.Creation)
	if err == nil && d.trust {
		d.Trusted = d.project.pendingHash()
		d.project, err = rt.projectOf(ctx, d.Creation)
	}
	return d, err
}

func (d *draft) prepare(ctx context.Context, name string, input any) error {
	input, err := d.linkInput(ctx, name, input)
	if err != nil {
		return err
	}
	if err := d.take(input, nil); err != nil {
		return err
	}
	return d.recordFiles(ctx)
}

// recordFiles records the project for a run that uses its files.
func (d *draft) recordFiles(ctx context.Context) error {
	if !d.program.UsesFiles() {
		return nil
	}
	state, err := d.project.files.Record(ctx, d.id, workspace.Source{})
	d.Workspace = (*record.Snapshot)(&state)
	return err
}

// linkInput is link for an input as a caller gives it, which it returns as a plain value.
func (d *draft) linkInput(ctx context.Context, name string, input any) (any, error) {
	raw, err := plainjson.Marshal(input)
	if err == nil && len(raw) > MaxInput {
		err = fmt.Errorf("it has %d bytes, and the limit is %d", len(raw), MaxInput)
	}
	// The encoder writes this escape for a byte that is not UTF-8, and never for the character itself.
	if _, isJSON := input.(json.RawMessage); !isJSON && hasEscape(raw, `\ufffd`) {
		return nil, notUTF8("the input")
	}
	if err == nil {
		input, err = expr.Decode(raw)
	}
	if err != nil {
		return nil, fmt.Errorf("the input: %w", err)
	}
	if input == nil {
		input = map[string]any{}
	}
	fields, _ := input.(map[string]any)
	if err := d.link(ctx, name, fields); err != nil {
		return nil, err
	}
	if text, ok := input.(string); ok {
		field := d.entry().Input.FirstString()
		if field == "" {
			return nil, fmt.Errorf("%s takes no single text, but %s", name, d.entry().Input.Type())
		}
		input = map[string]any{field: text}
	}
	return d.takeFiles(ctx, input)
}

// link resolves the run's definitions, and makes sure that it has what they need.
func (d *draft) link(ctx context.Context, name string, input map[string]any) error {
	l, err := d.project.link(d.request)
	if err != nil {
		return err
	}
	l.Input = input
	made, err := d.project.linked(name, l)
	if err != nil {
		return err
	}
	program := made.program
	for _, w := range made.warnings {
		d.warn(w)
	}
	box := d.rt.toolbox(d.id, d.project, program, nil, nil)
	defer box.Close()
	d.program = program
	d.masker = d.project.masker(program, box)
	d.Workflow = program.Entry
	d.Budget = program.Limits.With(d.entry().Limits).USD
	d.Program = made.text
	d.Providers = d.project.defs.OwnProviders(program)
	d.Alerts = d.project.HasAlerts()
	d.DoneAlert = d.project.HasDoneAlert()
	return d.project.ready(ctx, program, box)
}

func (d *draft) entry() *spec.Workflow { return d.program.Workflows[d.program.Entry] }

// take validates and masks the run's input, and encodes it for the journal.
//
// A later start with the same id must have the same input. If that would be too
// strict, identity is the part that must be the same. Otherwise it is nil.
func (d *draft) take(input, identity any) (err error) {
	d.given = input
	contract := d.entry().Input
	input, err = contract.Validate(contract.TrimInput(input))
	if err != nil {
		// The error may quote a value, so that of the masked input is better.
		_, masked := contract.Validate(contract.TrimInput(d.masker.Input(d.given)))
		return fmt.Errorf("the input of %s: %w\n  It takes %s", d.Workflow, cmp.Or(masked, err), contract.Type())
	}
	d.Input, err = plainjson.Marshal(d.masker.Input(input))
	d.InputHash = digest.Of(d.Input)
	if identity != nil {
		d.given = identity
		// It is masked, or guesses at a password could be tried against the hash.
		d.InputHash = hashOf(d.masker.Value(identity))
	}
	return err
}

func hashOf(value any) string { return digest.Of([]byte(expr.Text(value))) }

// create records the run, unless the same one is there already.
func (d *draft) create(ctx context.Context) error {
	e, err := d.createdEvent(ctx)
	if err != nil {
		return err
	}
	e.Blobs = append(e.Blobs, d.contents...)
	err = d.rt.store.Post(ctx, d.id, e)
	if !errors.Is(err, journal.ErrDuplicate) {
		return err
	}
	c, err := creation(ctx, d.rt.store, d.id)
	if err != nil {
		return err
	}
	return d.checkRepeats(ctx, c)
}

// createdEvent returns the run's first event, as a store takes it.
func (d *draft) createdEvent(ctx context.Context) (journal.Event, error) {
	snapshots := d.rt.snapshotTransfer(d.id, d.project)
	if snapshots != nil {
		d.Lineage = d.rt.project.lineage()
	}
	e, err := journal.NewEvent(journal.Created, d.Creation)
	if err != nil {
		return e, err
	}
	e, err = withSealed(new(journal.Packer).Pack(e), d.masker)
	if err != nil || snapshots == nil {
		return e, err
	}
	return snapshots.Upload(ctx, e)
}

// checkRepeats refuses d unless it has the workflow, input and project of a stored run.
func (d *draft) checkRepeats(ctx context.Context, c record.Creation) error {
	// A run of format 1 has the hash of what was given, with its secrets.
	sameInput := c.InputHash == d.InputHash || c.InputHash == hashOf(d.given)
	if masks := secrets.MasksOf(string(c.Input)); !sameInput && len(masks) > 0 { // a mask's ID depends on the seal key
		if err := d.rt.unseal(ctx, d.id, d.masker); err != nil {
			return err
		}
		if slices.ContainsFunc(masks, d.masker.Locked) {
			return refused(duplicate("run " + d.id + " exists, but its input cannot be compared, since another seal key was in use\n" +
				"  Resume that run, or restore its key"))
		}
		sameInput = d.masker.Restore(string(c.Input)) == d.masker.Restore(string(d.Input))
	}
	sameJob := c.Rerun == nil && d.Rerun == nil || c.Rerun != nil && d.Rerun != nil && c.Rerun.Of == d.Rerun.Of && c.Rerun.From == d.Rerun.From
	switch home := d.rt.home(c); {
	case !sameInput || !sameJob || c.Workflow != d.Workflow:
		return refused(duplicate("run " + d.id + " exists, with another workflow, input or project\n  Choose another id, or resume that run"))
	case home != d.Project:
		return refused(duplicate("run " + d.id + " exists, with this input, in the project " + home + "\n" +
			"  Resume that run. Another id would do its work again"))
	}
	return nil
}
