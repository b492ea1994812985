package secrets

import "strings"

const kindKubernetes = "kubernetes-secret-yaml"

// findKubernetesData finds each value under data in a Secret, whatever its name. All are in base64.
func findKubernetesData(text string) (spans []Span) {
	read := 0
	for at := range occurrences(text, "kind: Secret") {
		if at < read || isName(byteAt(text, at+len("kind: Secret"))) {
			continue
		}
		lineStart := backward(text, at, 80, func(c byte) bool { return c != '\n' })
		lead := text[lineStart:at]
		o := yamlObject{depth: len(lead), prefix: len(strings.TrimRight(strings.TrimSuffix(lead, "- "), " "))}
		start := o.start(text, lineStart, max(read, at-margin))
		var found []Span
		found, read = o.dataValues(text[:min(len(text), at+margin)], start)
		spans = append(spans, found...)
		read = max(read, at)
	}
	return spans
}

// A yamlObject is known by the column of its keys.
type yamlObject struct {
	depth int
	// prefix is the width of what stands before each line, such as its number or the sign of a diff.
	prefix int
}

// keyOf returns the column at which a line's key starts, and whether the line starts an
// object or lies outside this one.
func (o yamlObject) keyOf(line string) (column int, isEdge bool) {
	rest := line[min(o.prefix, len(line)):]
	indent := len(line) - len(strings.TrimLeft(rest, " "))
	code := strings.TrimSpace(rest)
	isOutside := indent < o.depth && code != "" && code[0] != '#'
	return len(line) - len(strings.TrimLeft(rest, " -")), isOutside || strings.HasPrefix(rest, "---")
}

// start returns the first line of the object, which has the line at text[at].
func (o yamlObject) start(text string, at, limit int) int {
	for at > limit {
		line, _, _ := strings.Cut(text[at:], "\n")
		if _, isEdge := o.keyOf(line); isEdge {
			break
		}
		at = limit + strings.LastIndexByte(text[limit:at-1], '\n') + 1
	}
	return at
}

// dataValues reads the object that starts at text[start], and returns where that ends.
func (o yamlObject) dataValues(text string, start int) (spans []Span, end int) {
	end = start
	inData := false
	for line := range strings.Lines(text[start:]) {
		column, isEdge := o.keyOf(line)
		code, _, _ := strings.Cut(strings.TrimRight(line[column:], " \t\r\n"), " #")
		value := strings.Trim(code[strings.LastIndexByte(code, ' ')+1:], `"'`)
		switch {
		case isEdge && end > start:
			return spans, end
		case code == "" || code[0] == '#':
		case column <= o.depth:
			inData = code == "data:"
		case inData && len(value) >= 8 && forward(value, 0, len(value), isBase64) == len(value):
			at := end + column + strings.LastIndex(code, value)
			spans = append(spans, Span{at, at + len(value), kindKubernetes})
		}
		end += len(line)
	}
	return spans, end
}
