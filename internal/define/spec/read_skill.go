package spec

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/text"
)

const (
	// SkillFile holds a skill's description and instructions.
	SkillFile = "SKILL.md"
	// SkillTool is the tool with which an agent reads its skills.
	SkillTool = "read_skill"

	maxSkillBytes       = 1 << 20
	maxSkillFiles       = 500
	maxSkillDescription = 1024 // characters, as the specification says
)

// A Skill is a folder in the Agent Skills format, as a run stores it.
type Skill struct {
	Description string `json:"description"`
	// Dir is its folder from the project's top, or empty if it lies outside the project.
	Dir string `json:"dir,omitempty"`
	// Body is the instructions, without their front matter.
	Body string `json:"body"`
	// Files holds its other text files, by their paths in the folder.
	Files map[string]string `json:"files,omitempty"`
	// manual says that its author lets only a person start it.
	manual bool
}

// A FoundSkill is a skill that has not been read yet.
type FoundSkill struct {
	File // its SKILL.md
	// InProject says that its path starts at the project's top.
	InProject bool
}

func (l *linker) skillsKey(r reader, a *agentDef) key {
	return use(r.words(), func(words []*node) { a.Skills = l.skillList(r, words) }).doc("Agent Skills that it may read, as names or globs.")
}

// skillList resolves the names and globs under an agent's skills.
func (l *linker) skillList(r reader, words []*node) (names []string) {
	var found map[string]FoundSkill
	var err error
	if l.Skills != nil {
		found, err = l.Skills()
	}
	if err != nil {
		r.errorf(Pos{}, "", "%v", err)
	}
	known := slices.Sorted(maps.Keys(found))
	for _, word := range words {
		isGlob := strings.Contains(word.text, "*")
		matches := slices.DeleteFunc(slices.Clone(known), func(name string) bool { return !match(strings.ToLower(word.text), name) })
		if len(matches) == 0 {
			l.noSkill(r, word, known)
		}
		for _, name := range matches {
			if isGlob && !found[name].InProject && !l.canRead(name, found[name]) {
				continue
			}
			switch skill := l.skill(name, found[name]); {
			case skill == nil, skill.manual && isGlob, slices.Contains(names, name):
			case skill.manual:
				r.errorf(word.Pos, "", "the skill %s has disable-model-invocation, so no agent may use it", name)
			default:
				l.program.Skills[name] = skill
				names = append(names, name)
			}
		}
	}
	return names
}

func (l *linker) noSkill(r reader, word *node, known []string) {
	hint := "Put it in .convoke/skills/NAME/SKILL.md."
	if len(known) > 0 {
		hint = suggest(word.text, known)
	}
	if r.file.Imported || strings.Contains(word.text, "*") {
		r.warnf(word.Pos, hint, "%q matches no skill", word.text)
	} else {
		r.errorf(word.Pos, hint, "there is no skill %q", word.text)
	}
}

// canRead warns of a broken skill in the user's own folders, which other programs
// share. A glob that happens to match it must not keep every run from starting.
func (l *linker) canRead(name string, found FoundSkill) bool {
	if l.skills[name] != nil {
		return true
	}
	var problems Problems
	skill := reader{&problems, found.File}.skill()
	if err := problems.Err(); err != nil {
		l.warnf(Pos{File: found.String()}, "", "the skill %s is left out: %v", name, err)
		return false
	}
	l.Problems = append(l.Problems, problems...)
	l.skills[name] = skill
	return true
}

// skill returns a skill, reading it on first use. It returns nil for a broken one.
func (l *linker) skill(name string, found FoundSkill) *Skill {
	skill, ok := l.skills[name]
	if !ok {
		skill = reader{&l.Problems, found.File}.skill()
		if skill != nil && found.InProject {
			skill.Dir = path.Dir(found.Path)
		}
		l.skills[name] = skill
	}
	return skill
}

// skill reads a SKILL.md. Other clients add keys of their own, so an unknown key
// is no fault. allowed-tools is among those passed over: a skill grants nothing.
func (r reader) skill() *Skill {
	content, ok := r.content()
	if !ok {
		return nil
	}
	head, body := r.frontMatter(content)
	if head == nil {
		return nil
	}
	if !head.has("description") {
		r.errorf(head.Pos, "An agent chooses a skill by it.", `a skill needs "description"`)
		return nil
	}
	description := strings.Join(strings.Fields(r.textOf(head.get("description"))), " ")
	skill := &Skill{Description: text.ClipRunes(description, maxSkillDescription), Body: body, Files: r.skillFiles()}
	if n := head.get("disable-model-invocation"); n != nil {
		skill.manual = r.flag().read(n)
	}
	return skill
}

// skillFiles returns the text files beside and below a SKILL.md, but for hidden ones and links.
func (r reader) skillFiles() map[string]string {
	dir := path.Dir(r.file.Path)
	files := map[string]string{}
	room := maxSkillBytes
	seen := 0
	err := fs.WalkDir(r.file.FS, dir, func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil, name == dir, name == r.file.Path:
			return err
		case e.IsDir() && (strings.HasPrefix(e.Name(), ".") || e.Name() == "node_modules"):
			return fs.SkipDir
		case !e.Type().IsRegular() || strings.HasPrefix(e.Name(), "."):
			return nil
		}
		seen++
		content, notText := File{FS: r.file.FS, Path: name}.Text()
		if notText != nil || text.IsBinary([]byte(content)) {
			content = ""
		}
		room -= len(content)
		if room < 0 || seen > maxSkillFiles {
			r.warnf(Pos{File: r.file.String()}, "", "a run keeps %d files and %d MiB of a skill, so %s and the files after it are left out",
				maxSkillFiles, maxSkillBytes>>20, name)
			return fs.SkipAll
		}
		if content != "" {
			files[strings.TrimPrefix(name, dir+"/")] = content
		}
		return nil
	})
	if err != nil {
		*r.Problems = append(*r.Problems, fileProblem(r.file.String(), err))
	}
	return files
}
