package review

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/text"
)

// The brief is what all critics of a part are told. Each of its sections may take
// this share of their room, and the diff has the rest.
const (
	requestShare = 5 // a fifth
	rulesShare   = 4
	pathsShare   = 12
	usesShare    = 16
	// A small diff may be given this many bytes of whole functions, and of uses.
	minContext = 4 << 10
	minUses    = 1500
	// maxDescription is how many bytes of a pull request's description are shown.
	maxDescription = 8 << 10
	// maxListed is how many skipped files of one kind and folder are named one by one.
	maxListed = 10
)

// A brief holds the sections that are the same for every part.
type brief struct {
	subject        *Subject
	room           int
	request, paths string
}

func newBrief(s *Subject, o Options) brief {
	b := brief{subject: s, room: o.PartBytes}
	left := b.room / requestShare
	if o.Task != "" {
		b.request = fence("The task, in the words of whoever gave it:", "task", text.Head(o.Task, left))
		left = max(left-len(o.Task), 0)
	}
	if o.Description != "" {
		description := text.Head(o.Description, min(left, maxDescription))
		b.request += fence("The pull request's description, by the change's author:", "description", description)
		left = max(left-len(description), 0)
	}
	if len(o.Messages) > 0 {
		// Many messages say less than the diff, so they never take much more room than it.
		messages := text.Head(strings.Join(o.Messages, "\n\n"), min(left, max(s.size()/2, 8<<10)))
		b.request += fence("The commit messages, oldest first:", "messages", messages)
	}
	if s.survey != nil {
		b.paths = fence("Every path in the change:", "paths", text.Head(s.pathList(), b.room/pathsShare))
	}
	return b
}

// reserved returns the most bytes that the brief adds to a part.
func (b brief) reserved() int {
	return len(b.request) + len(b.paths) + len(b.rules(nil)) + len(b.uses(nil))
}

// rules returns the house rules that cover any of the paths. Nil means all.
func (b brief) rules(paths map[string]int) string {
	sections, _ := b.fitRules(paths)
	if sections == nil {
		return ""
	}
	return fence(rulesIntro, "rules", strings.Join(sections, "\n\n"))
}

// fitRules returns a section for each of those rules, and the sources of the ones that it has to cut.
func (b brief) fitRules(paths map[string]int) (sections, cut []string) {
	if b.subject == nil || b.subject.survey == nil {
		return nil, nil
	}
	left := b.room / rulesShare
	for _, rule := range b.subject.survey.Rules {
		if !slices.ContainsFunc(rule.Covers, b.concerns(paths)) {
			continue
		}
		if len(rule.Text) > min(left, maxRuleFile) {
			cut = append(cut, rule.Source)
		}
		sections = append(sections, "From "+oneLine(rule.Source)+":\n"+text.Head(rule.Text, left))
		left = max(left-len(rule.Text), 0)
	}
	return sections, cut
}

// uses returns the uses of what changed in the paths. Nil means all.
func (b brief) uses(paths map[string]int) string {
	if b.subject.survey == nil {
		return ""
	}
	var list strings.Builder
	room := min(b.room/usesShare, max(b.subject.size()/6, minUses))
	concerns := b.concerns(paths)
	name := ""
	for _, use := range b.subject.survey.Uses {
		row := fmt.Sprintf("  %s:%d| %s\n", oneLine(use.Path), use.Number, use.Text)
		if use.Name != name {
			row = oneLine(use.Name) + "\n" + row
		}
		if concerns(use.Of) && list.Len()+len(row) <= room {
			list.WriteString(row)
			name = use.Name
		}
	}
	if list.Len() == 0 {
		return ""
	}
	return fence("Some lines outside the change that mention what it alters or removes. There may be more:", "uses", list.String())
}

// concerns returns whether a changed path belongs to the part that shows paths.
// One that no part shows, as after a plain rename, belongs to each.
func (b brief) concerns(paths map[string]int) func(string) bool {
	elsewhere := map[string]bool{}
	for _, f := range b.subject.files {
		if _, here := paths[f.path]; !here && paths != nil {
			elsewhere[f.path] = true
			elsewhere[f.from] = true
		}
	}
	return func(name string) bool { return !elsewhere[name] }
}

func (s *Subject) size() (size int) {
	for _, f := range s.files {
		size += f.size()
	}
	return size
}

// pathList names each file with what happened to it. Many skipped files of one
// kind share a line.
func (s *Subject) pathList() string {
	var list strings.Builder
	for _, f := range s.files {
		list.WriteString(f.listed("") + "\n")
	}
	groups := map[string][]*file{}
	for _, f := range s.skipped {
		top, _, _ := strings.Cut(path.Dir(f.path), "/")
		key := top + "/ (not shown: " + f.skip + ")"
		groups[key] = append(groups[key], f)
	}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		if len(groups[key]) > maxListed {
			fmt.Fprintf(&list, "%d files under %s\n", len(groups[key]), oneLine(key))
			continue
		}
		for _, f := range groups[key] {
			list.WriteString(f.listed("not shown: "+f.skip) + "\n")
		}
	}
	return list.String()
}

// listed returns a line such as "pay.go +3 -1 (new file)".
func (f *file) listed(remark string) string {
	count := map[byte]int{}
	for l := range f.lines() {
		count[l.op]++
	}
	row := f.path
	if len(count) > 0 {
		row += fmt.Sprintf(" +%d -%d", count['+'], count['-'])
	}
	if !strings.Contains(remark, f.note) {
		remark = strings.TrimSuffix(f.note+"; "+remark, "; ")
	}
	if remark != "" {
		row += " (" + remark + ")"
	}
	return oneLine(row)
}

// Material is what critics and the integrator read about one part.
func (r *Review) Material(i int) string { return r.material(i, "") }

// material shows only the part's diff of one file, if file names one that it has.
// Its legend gives no sample line, which a small model would take for part of the work.
func (r *Review) material(i int, file string) string {
	head := r.brief.request + r.criteria()
	if i >= len(r.parts) && r.partial {
		return head + r.brief.paths + "The change's text is as it was in the last review, and is not shown again.\n\n"
	}
	if i >= len(r.parts) {
		return head + "The change now has no text to review.\n\n"
	}
	p := r.parts[i].only(file)
	head += r.brief.rules(p.first) + r.brief.paths
	if p.text == "" {
		return head + "The change has no text to show. Judge what it does to these paths.\n\n" + r.brief.uses(p.first)
	}
	intro := "The change" + r.partName(i) + ". Each line starts with its number, then + if it was added, then |. A removed line has - in place of a number."
	if r.subject.artifact != nil {
		intro = "The work" + r.partName(i) + ". Each line starts with its number and |. It is not a file, so findings on it name none."
	}
	if len(p.first) < len(r.parts[i].first) {
		intro += " Only the finding's file is shown. Read the other changed files if you need them."
	}
	if len(r.parts) > 1 {
		intro += " The other parts are reviewed apart: do not report something as missing because it is not in this one."
	}
	if r.partial {
		intro += partialIntro
	}
	return head + fence(intro, r.subject.kind(), p.text) + r.brief.uses(p.first)
}

func (r *Review) criteria() string {
	criteria, err := readable(r.opts.Criteria)
	if err != nil || criteria == "null" || criteria == "" {
		return ""
	}
	return fence("What the work should achieve:", "criteria", criteria)
}

// Summary describes a change to a planner in at most maxBytes: its paths and
// sizes, its commit messages, and as much of the diff as fits. It is empty if
// the change has nothing for critics.
func Summary(s *Subject, commits []string, maxBytes int) string {
	if !s.NeedsCritics() {
		return ""
	}
	summary := fmt.Sprintf("Files changed (%d):\n%s", len(s.changed), text.Clip(s.pathList(), maxBytes/3))
	if len(commits) > 0 {
		summary += "\nCommit messages:\n" + text.Clip(strings.Join(commits, "\n\n"), maxBytes/4) + "\n"
	}
	// Two parts in a row always hold more than one can, so two fill the room.
	p := packer{size: max(maxBytes, minPart)}
	for _, f := range s.files {
		p.addFile(f)
	}
	p.flush()
	if len(p.parts) > 0 {
		summary += "\nDiff:\n"
	}
	for _, part := range p.parts[:min(len(p.parts), 2)] {
		summary += part.text
	}
	return text.Clip(summary, maxBytes)
}
