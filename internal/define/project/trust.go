package project

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
)

const trustHint = "Run `convoke trust` to see what that enables and accept it, or pass --trust for one run."

// A consent names one thing that a person has accepted in one directory. It is
// recorded as an empty file of that name, so a change to the thing needs a new one.
type consent string

func (p *Project) consent(parts ...any) consent {
	text, _ := json.Marshal(append(parts, p.dir)) // strings and rules always encode
	return consent(fmt.Sprintf("%x", sha256.Sum256(text)))
}

func (p *Project) record(c consent) string {
	return filepath.Join(p.options.StateDir, "trust", string(c))
}

func (p *Project) given(c consent) bool {
	if p.options.Trust || p.options.StateDir == "" {
		return p.options.Trust
	}
	_, err := os.Stat(p.record(c))
	return err == nil
}

// fileConsent covers all of a config.yaml or .mcp.json, with the schemas that
// it names, and of a guard.yaml only what always_allow says.
func (p *Project) fileConsent(f *settingsFile) consent {
	if f.role == guardFile {
		rules := slices.Clone(f.own.Guard.AlwaysAllow)
		for i := range rules {
			rules[i].Source = ""
		}
		return p.consent(f.role, rules)
	}
	text, _ := f.Text() // it was pinned, and has been read
	commands := f.own.Commands
	if len(commands) == 0 {
		commands = nil // as format 1 has it
	}
	return p.consent(f.role, text, commands)
}

func (p *Project) untrusted() (files []*settingsFile) {
	for i := range p.files {
		if f := &p.files[i]; f.own != nil && !p.given(p.fileConsent(f)) {
			files = append(files, f)
		}
	}
	return files
}

// subject starts a sentence about what needs trust in f.
func (f *settingsFile) subject() string {
	if f.role == guardFile {
		return "its always_allow rules are"
	}
	return "this file is"
}

// refusals returns what a program would use that is not trusted.
func (p *Project) refusals(c catalog, lib spec.Library, program *spec.Program, untrusted []*settingsFile) (out spec.Problems) {
	refuse := func(f spec.File, message string) {
		out = append(out, spec.Problem{Pos: spec.Pos{File: f.String()}, Level: spec.Error, Message: message, Hint: trustHint})
	}
	for _, f := range untrusted {
		if f.own.Affect(program) || lib.Allows(f.own.Guard.AlwaysAllow, program) {
			refuse(f.File, f.subject()+" not trusted yet, and this run would use that")
		}
		// What a broken file would do to this run cannot be known.
		out = append(out, f.own.ConfigProblems...)
	}
	for _, r := range p.documents(program.UsesAPI) {
		if !p.given(r.consent) && len(out) == 0 {
			refuse(r.file, "this document is not trusted yet, and this run would call its operations")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(program.Agents)) {
		a := program.Agents[name]
		what, _ := p.unapproved(name, a.URL, a.Settings.Extra)
		if what == "" {
			continue
		}
		if files, foreign, _ := c.find(spec.AgentStep, name); foreign {
			refuse(files[0], "this agent is not trusted yet, and this run would send "+what)
		}
	}
	return out
}

// OwnProviders returns the providers of a program that the project's own files define.
func (p *Project) OwnProviders(program *spec.Program) (names []string) {
	for _, f := range p.files {
		if f.own != nil {
			names = append(names, f.own.Config.ProvidersOf(program)...)
		}
	}
	return names
}

// CheckResume refuses a stored program that would now go on without a file's endpoints or
// alerts, since its requests could then reach another server. providers is what
// [Project.OwnProviders] gave at its start.
func (p *Project) CheckResume(program *spec.Program, providers []string) error {
	for _, f := range p.untrusted() {
		if f.own.AffectResume(program) {
			return fmt.Errorf("%s is not trusted as it is now, and this run would use it\n  See and accept it with `convoke trust`, and then resume the run", f)
		}
	}
	own := p.OwnProviders(program)
	for _, name := range providers {
		if !slices.Contains(own, name) {
			return fmt.Errorf("the project's config.yaml no longer has the provider %s, with which this run began\n"+
				"  Put it back, or go on with today's settings through `convoke rerun`", name)
		}
	}
	return nil
}

// A request is something that waits for consent, with the lines that explain it.
type request struct {
	consent consent
	file    spec.File
	lines   []string
}

func (p *Project) requests() (out []request) {
	for _, f := range p.untrusted() {
		out = append(out, request{p.fileConsent(f), f.File, describe(f.own)})
	}
	out = append(out, p.documents(func(string) bool { return true })...)
	for _, s := range newCatalog(p.layers)[spec.AgentStep] {
		if !s.foreign || s.Imported {
			continue
		}
		index, _ := s.index() // no agent in a folder that cannot be listed can run
		for _, name := range slices.Sorted(maps.Keys(index)) {
			f := index[name][0]
			url, extra := spec.Outward(f)
			if what, consent := p.unapproved(name, url, extra); what != "" {
				out = append(out, request{consent, f, []string{"sends " + what}})
			}
		}
	}
	return out
}

// documents returns a request for each of the project's OpenAPI documents that is
// wanted, given or not. A document decides which requests are sent, and which of
// them count as reads. It has a consent of its own, so that other runs need not read it.
func (p *Project) documents(wanted func(service string) bool) (out []request) {
	for _, f := range p.files {
		if f.own == nil {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(f.own.APIs)) {
			api := p.all.APIs[name] // the very text from which programs are made
			if !wanted(name) || api.Document == nil {
				continue
			}
			if doc, err := api.Document(); err == nil { // a broken one gives no tools
				line := fmt.Sprintf("gives %s a tool for each operation, %d in all. GET and HEAD count as reads. Its digest is %.16s", name, len(doc.Operations), doc.Digest)
				out = append(out, request{p.consent("openapi", name, doc.Digest), api.File, []string{line}})
			}
		}
	}
	return out
}

// unapproved says what an agent sends that needs consent and lacks it, or returns "". Extra
// fields need it since some make a gateway send the request, with its key, to another host.
func (p *Project) unapproved(name, url string, extra json.RawMessage) (what string, c consent) {
	switch {
	case url != "" && p.given(p.consent("agent", url)): // trust of format 1 has no name
	case url != "": // a remote agent has no model, and its name picks its token
		what = "its input to " + url + ", with the token for " + name + " if one is set"
		c = p.consent("agent", url, strings.ToLower(name))
	case extra != nil:
		what = "its model the extra fields " + string(extra)
		c = p.consent("extra", extra)
	}
	if what == "" || p.given(c) {
		return "", ""
	}
	return what, c
}

// Pending returns what [Project.Trust] would enable, as lines that are safe to
// print. It is empty if nothing waits for trust.
func (p *Project) Pending() (lines []string) {
	for _, r := range p.pending() {
		lines = append(lines, spec.Printable(r.file.String()))
		for _, line := range r.lines {
			lines = append(lines, "  "+spec.Printable(line))
		}
	}
	return lines
}

// pending returns the requests that were open when it was first called and
// still are, so that Trust accepts nothing that Pending did not show.
func (p *Project) pending() []request {
	return slices.DeleteFunc(slices.Clone(p.shown()), func(r request) bool { return p.given(r.consent) })
}

// Trust records consent to what [Project.Pending] shows. It refuses a
// config.yaml with errors, since that cannot be shown in full.
func (p *Project) Trust() error {
	if p.options.StateDir == "" {
		return errors.New("cannot record trust: there is no state directory")
	}
	for _, f := range p.untrusted() {
		if err := f.own.ConfigProblems.Err(); err != nil {
			return err
		}
	}
	for _, r := range p.pending() {
		path := p.record(r.consent)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err == nil {
			err = os.WriteFile(path, nil, 0o600)
		}
		if err != nil {
			return fmt.Errorf("cannot record trust: %w", err)
		}
	}
	return nil
}
