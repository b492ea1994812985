package expr

import "strings"

// Split cuts a text into what is written out and its expressions, each with its
// ${{ }}. For "/orders/${{ args.id }}" those are "/orders/" and "${{ args.id }}".
// An expression that is never closed takes the rest of the text.
func Split(text string) (parts []string) {
	for text != "" {
		end := strings.Index(text, "${{")
		if end == 0 {
			end = expressionEnd(text[len("${{"):])
			if end >= 0 {
				end += len("${{}}")
			}
		}
		if end < 0 {
			end = len(text)
		}
		parts = append(parts, text[:end])
		text = text[end:]
	}
	return parts
}

// Rewrite returns a template that has change(text) in place of each text that t
// writes out. What change returns is never taken for an expression, and what an
// expression computes is never given to change. The source stays that of t.
func (t *Template) Rewrite(change func(text string) string) *Template {
	if t == nil {
		return nil
	}
	return &Template{source: t.source, root: rewriteNode(t.root, change)}
}

func rewriteNode(node any, change func(string) string) any {
	switch node := node.(type) {
	case string:
		return change(node)
	case pieces:
		out := make(pieces, len(node))
		for i, p := range node {
			out[i] = p
			out[i].literal = change(p.literal)
		}
		return out
	case []any:
		out := make([]any, len(node))
		for i, item := range node {
			out[i] = rewriteNode(item, change)
		}
		return out
	case map[string]any:
		out := make(map[string]any, len(node))
		for key, item := range node {
			out[key] = rewriteNode(item, change)
		}
		return out
	}
	return node
}
