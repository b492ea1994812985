package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/toolbox"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/journal"
)

const sealKeyVariable = "CONVOKE_SEAL_KEY"

// masker returns the masker of a new run of program.
func (p *Project) masker(program *spec.Program, box *toolbox.Box) *secrets.Masker {
	variables := box.Secrets()
	// add masks the value of the variable name. The masker is told that it is called
	// as, since the real name may not show that it holds a secret.
	add := func(as, name string) {
		if value := p.opts.getenv(name); value != "" {
			variables = append(variables, secrets.Variable{Name: as, Value: value})
		}
	}
	for _, name := range []string{"CONVOKE_TOKEN", "TEMPORAL_API_KEY", "PGPASSWORD", sealKeyVariable} {
		add(name, name)
	}
	for _, forgeToken := range []string{"GITHUB_TOKEN", "GH_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN"} {
		add(forgeToken, forgeToken)
	}
	add("KEY", p.config.Search.KeyEnv)
	if strings.Contains(p.opts.getenv("CONVOKE_STORE"), "://") {
		add("SECRET", "CONVOKE_STORE")
	}
	for _, c := range program.Commands {
		for _, name := range c.Env {
			add(name, name)
		}
	}
	for _, a := range p.config.Alerts {
		add("SECRET", a.KeyEnv)
		add("SECRET", a.URLEnv)
	}
	for _, key := range p.catalog.Secrets() {
		variables = append(variables, secrets.Variable{Name: "KEY", Value: key})
	}
	variables = append(variables, p.catalog.Variables()...)
	o := secrets.Options{Configured: secrets.Configured(variables), Keys: p.sealKeys}
	return secrets.New(p.opts.world().Masking(o))
}

// givenKey returns the key in CONVOKE_SEAL_KEY, if that is set.
func (p *Project) givenKey() ([]secrets.Key, error) {
	text := p.opts.getenv(sealKeyVariable)
	if text == "" {
		return nil, nil
	}
	key, err := secrets.ParseKey(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n  Make one with: openssl rand -hex 32", sealKeyVariable, err)
	}
	return []secrets.Key{key}, nil
}

// sealKeys returns the key in CONVOKE_SEAL_KEY, and then this machine's own key,
// which still opens what it sealed before. If neither exists, it creates the
// machine's key.
func (p *Project) sealKeys() ([]secrets.Key, error) {
	keys, err := p.givenKey()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(p.stateDir, "seal.key")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && keys != nil {
		return keys, nil
	} else if errors.Is(err, fs.ErrNotExist) {
		data, err = createKey(path)
	}
	if err != nil {
		return nil, fmt.Errorf("the key that seals secrets: %w\n  Make the state directory writable, or set %s", err, sealKeyVariable)
	}
	own, err := secrets.ParseKey(string(data))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w\n  Restore it from a backup. If you delete it, runs that have sealed a secret cannot use that", path, err)
	}
	return append(keys, own), nil
}

// createKey returns the key at path once there is one. The file appears whole
// or not at all, and of two processes the first wins.
func createKey(path string) ([]byte, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	f, err := os.CreateTemp(filepath.Dir(path), "seal.key.*")
	if err != nil {
		return nil, err
	}
	defer os.Remove(f.Name())
	_, err = f.WriteString(secrets.NewKey().Text() + "\n")
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return nil, err
	}
	if err := os.Link(f.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}

// unseal gives a masker the values that the store holds for a run.
func (rt *Runtime) unseal(ctx context.Context, run string, m *secrets.Masker) error {
	stored, err := rt.store.Sealed(ctx, run)
	if err != nil {
		return err
	}
	sealed := make([]secrets.Sealed, len(stored))
	for i, s := range stored {
		sealed[i] = secrets.Sealed(s)
	}
	return m.Open(sealed)
}

func hasMask(e journal.Event) bool { return bytes.Contains(e.Data, []byte(secrets.MaskStart)) }

// withSealed returns a packed event with the values of its masks that the store lacks.
func withSealed(e journal.Event, m *secrets.Masker) (journal.Event, error) {
	if m.Empty() {
		return e, nil
	}
	texts := []string{string(e.Data)}
	for _, b := range e.Blobs {
		texts = append(texts, string(b.Data))
	}
	sealed, err := m.Seal(texts...)
	for _, s := range sealed {
		e.Sealed = append(e.Sealed, journal.Sealed(s))
	}
	return e, err
}

// A sealingOwner stores each value in one commit with the first event that has
// its mask, so no crash can leave a mask without its value.
type sealingOwner struct {
	journal.Owner
	masker *secrets.Masker
	// unseal reads the values that another process has stored with an answer.
	unseal func(context.Context) error
}

func (o sealingOwner) Append(ctx context.Context, events []journal.Event) error {
	return o.write(events, func(events []journal.Event) error { return o.Owner.Append(ctx, events) })
}

func (o sealingOwner) Release(ctx context.Context, seen int64, last ...journal.Event) error {
	return o.write(last, func(last []journal.Event) error { return o.Owner.Release(ctx, seen, last...) })
}

func (o sealingOwner) write(events []journal.Event, store func([]journal.Event) error) (err error) {
	if o.masker.Empty() {
		return store(events)
	}
	events = slices.Clone(events)
	for i := 0; i < len(events) && err == nil; i++ {
		events[i], err = withSealed(events[i], o.masker)
	}
	if err == nil {
		err = store(events)
	}
	if err != nil {
		o.masker.Unsent()
	}
	return err
}

func (o sealingOwner) Posts(ctx context.Context, after int64) ([]journal.Event, error) {
	posts, err := o.Owner.Posts(ctx, after)
	if err == nil && slices.ContainsFunc(posts, hasMask) {
		err = o.unseal(ctx)
	}
	if err != nil {
		return nil, err
	}
	return posts, nil
}
