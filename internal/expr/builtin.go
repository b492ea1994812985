package expr

// builtinNames returns the names that [Builtin] knows.
func builtinNames() []string { return []string{"task", "plan", "review", "rulings", "proof"} }

// Builtin returns the built-in contract with the given name, or nil.
//
// A model writes fields in the order of the schema, so evidence stands before
// the judgement that it supports.
func Builtin(name string) *Contract {
	text := String()
	lines := List(String())
	need := func(name string, t *Type) Field { return Field{Name: name, Type: t} }
	may := func(name string, t *Type) Field { return Field{Name: name, Type: t, Optional: true} }
	switch name {
	case "task":
		return FromType(Object(need("task", text),
			may("acceptance_criteria", lines), may("constraints", lines), may("open_questions", lines)))
	case "plan":
		return FromType(Object(need("goal", text), need("files_to_change", lines),
			need("acceptance_criteria", lines), need("constraints", lines), need("open_questions", lines),
			may("decisions", List(Object(need("what", text), need("why", text))))))
	case "review":
		finding := Object(need("severity", Enum("P0", "P1", "P2")),
			may("file", text), may("line", Integer()), may("quote", text),
			need("issue", text), may("exploit", text), need("fix", text), may("suggestion", text))
		return FromType(Object(need("findings", List(finding)), need("verdict", Enum("pass", "revision_needed"))))
	case "rulings":
		ruling := Object(need("id", text), need("reason", text),
			need("ruling", Enum("confirmed", "refuted", "fixed", "duplicate", "opposed")), may("other", text))
		return FromType(Object(need("rulings", List(ruling))))
	case "proof":
		file := Object(need("path", text), need("content", text))
		edit := Object(need("path", text), need("old", text), need("new", text))
		return FromType(Object(may("files", List(file)), may("command", text), may("fix", List(edit))))
	}
	return nil
}
