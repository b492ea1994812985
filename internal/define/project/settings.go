package project

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/convoke/convoke/internal/define/spec"
)

// A role is which of the settings files a file is.
type role string

const (
	configFile   role = "config"
	guardFile    role = "guard"
	recoveryFile role = "recovery"
	reviewFile   role = "review"
	mcpFile      role = "mcp"
	claudeFile   role = "claude"
)

// A settingsFile is one that exists, with its text pinned.
type settingsFile struct {
	folder
	role role
	// own is what the file alone says that needs trust. It is nil if nothing does.
	own *spec.Settings
}

func newSettingsFile(f folder, r role) settingsFile {
	f.File = f.Pin()
	return settingsFile{folder: f, role: r}
}

// readOwn sets f.own.
func (f *settingsFile) readOwn() {
	if f.foreign && (f.role == configFile || f.role == guardFile || f.role == mcpFile) {
		own := spec.NewSettings()
		f.addTo(own, true)
		if len(describe(own)) > 0 {
			f.own = own
		}
	}
}

// Outdated reports whether [Load] would now find other settings: a file has been
// edited, added, removed or trusted.
func (p *Project) Outdated() bool {
	if p.options.FS != nil { // it never changes
		return false
	}
	now, misnamed, err := p.layers.settingsFiles()
	if err != nil || !slices.Equal(misnamed, p.misnamed) || len(p.untrusted()) != p.untrustedAtLoad {
		return true
	}
	return !slices.EqualFunc(now, p.files, func(a, b settingsFile) bool {
		textA, errA := a.Text()
		textB, errB := b.Text()
		return a.String() == b.String() && textA == textB && (errA == nil) == (errB == nil)
	})
}

// settingsFiles returns the files in the order in which they apply, and warns
// of those that were most likely meant to be among them.
func (l layers) settingsFiles() (files []settingsFile, warnings spec.Problems, err error) {
	for _, layer := range l.claude {
		for _, name := range []string{"settings.json", "settings.local.json"} {
			f := layer.child(name)
			if _, err := fs.Stat(f.FS, f.Path); err == nil {
				files = append(files, newSettingsFile(f, claudeFile))
			}
		}
	}
	written := l.native[1:] // the built-ins have no settings
	for i, layer := range slices.Concat(written, l.staged) {
		isProject := i == len(written)-1
		isStaged := i >= len(written)
		// .mcp.json comes just before the project's config.yaml, which can say more of a server.
		if mcp := l.root.child(".mcp.json"); isProject && mcp.FS != nil {
			if _, err := fs.Stat(mcp.FS, mcp.Path); !errors.Is(err, fs.ErrNotExist) {
				files = append(files, newSettingsFile(mcp, mcpFile))
			}
		}
		entries, err := layer.entries()
		if err != nil {
			return nil, nil, err
		}
		warnings = append(warnings, layer.misnamed(entries)...)
		for _, r := range []role{configFile, guardFile, recoveryFile, reviewFile} {
			f, err := layer.findSettings(entries, r)
			if err != nil {
				return nil, nil, err
			}
			if f != nil && (!isStaged || r == guardFile || r == reviewFile) {
				files = append(files, newSettingsFile(*f, r))
			}
		}
	}
	return files, warnings, nil
}

// findSettings returns the folder's file of this role, or nil.
func (f folder) findSettings(entries []fs.DirEntry, r role) (*folder, error) {
	return f.find(entries, string(r)+".yaml", string(r)+".yml")
}

// guardNow reads the guard files as they are now, trusted or not.
func (l layers) guardNow() (*spec.Settings, error) {
	s := spec.NewSettings()
	for _, layer := range slices.Concat(l.native[1:], l.staged) {
		entries, err := layer.entries()
		if err != nil {
			return nil, err
		}
		f, err := layer.findSettings(entries, guardFile)
		if err != nil {
			return nil, err
		}
		if f != nil {
			file := settingsFile{folder: *f, role: guardFile}
			file.addTo(s, true)
		}
	}
	return s, nil
}

func (f *settingsFile) addTo(s *spec.Settings, trusted bool) {
	switch {
	case f.role == recoveryFile:
		s.ReadRecovery(f.File)
	case f.role == reviewFile:
		s.ReadReview(f.File)
	case f.role == guardFile:
		if allow := s.ReadGuard(f.File); trusted {
			s.Guard.AlwaysAllow = append(s.Guard.AlwaysAllow, allow...)
		}
	case f.role == configFile && trusted:
		s.ReadConfig(f.File)
	case f.role == mcpFile && trusted:
		s.ReadMCP(f.File)
	}
}

// trusted is [Project.settings], but reads nothing again if all is trusted.
func (p *Project) trusted(untrusted []*settingsFile) *spec.Settings {
	if len(untrusted) == 0 {
		return p.all
	}
	s := p.settings(untrusted)
	s.LacksTools = len(s.Commands) < len(p.all.Commands) || len(s.Config.MCP) < len(p.all.Config.MCP)
	return s
}

// settings adds up the settings files, without what needs trust in some of them.
func (p *Project) settings(untrusted []*settingsFile) *spec.Settings {
	s := spec.NewSettings()
	for i := range p.files {
		if f := &p.files[i]; f.role == claudeFile {
			s.ReadClaude(f.File, p.dirs())
		} else {
			f.addTo(s, !slices.Contains(untrusted, f))
		}
	}
	p.options.Stage.declare(s)
	return s
}

func (p *Project) dirs() spec.Dirs {
	home := cmp.Or(userDir(p.options.Getenv, "HOME", ""), userDir(p.options.Getenv, "USERPROFILE", ""))
	if resolved, err := filepath.EvalSymlinks(home); err == nil && home != "" { // as in the project's path
		home = resolved
	}
	return spec.Dirs{Project: p.dir, Home: home}
}
