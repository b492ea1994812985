package spec

import (
	"strings"

	"github.com/convoke/convoke/internal/expr"
)

// promptTemplate finds and checks the expressions in a's prompt. file is the text that it came from.
func (r reader) promptTemplate(a *agentDef, file string) {
	// The prompt reads as a block of text that starts below this line.
	above := strings.Count(file[:max(strings.LastIndex(file, a.Prompt), 0)], "\n")
	var err error
	a.Template, err = expr.Embedded(a.Prompt, "input", "run")
	if err != nil {
		r.errorf(Pos{r.file.String(), above + 1, 1}, "", "in the prompt, %v", err)
	}
	if a.Template == nil {
		return
	}
	source := expr.Text(a.Template.Source())
	prompt := &node{Pos: Pos{r.file.String(), above, 1}, form: scalar, text: source}
	run := expr.Object(field("started", expr.Any())).From("In a prompt it has")
	r.typeOf(prompt, a.Template, scope{"input": a.Input.Type().From(a.Name + " takes"), "run": run})
}

// refuseInputInPrompt is for an agent in a verify step, which gives it a brief in place of an input.
func (p stepReader) refuseInputInPrompt(ref *node, a *agentDef) {
	if a.Template.Uses("input") {
		p.errorf(ref.Pos, "Take it out of the prompt, and give verify a task or criteria.",
			"the prompt of %s uses ${{ input }}, and verify gives its agents none", a.Name)
	}
}
