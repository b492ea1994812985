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
		depth := at - lineStart
		start := objectStart(text, lineStart, depth, max(read, at-margin))
		var found []Span
		found, read = dataValues(text[:min(len(text), at+margin)], start, depth)
		spans = append(spans, found...)
		read = max(read, at)
	}
	return spans
}

// depthOf returns where the key of a line of YAML starts, and whether the line starts an object
// at depth or lies outside one.
func depthOf(line string, depth int) (_ int, isEdge bool) {
	indent := len(line) - len(strings.TrimLeft(line, " "))
	own := len(line) - len(strings.TrimLeft(line, " -"))
	code := strings.TrimSpace(line)
	return own, strings.HasPrefix(line, "---") || indent < depth && code != "" && code[0] != '#'
}

// objectStart returns the first line of the object that has a key at depth in the line at text[at].
func objectStart(text string, at, depth, limit int) int {
	for at > limit {
		line, _, _ := strings.Cut(text[at:], "\n")
		if _, isEdge := depthOf(line, depth); isEdge {
			break
		}
		at = limit + strings.LastIndexByte(text[limit:at-1], '\n') + 1
	}
	return at
}

// dataValues reads the object that starts at text[start], and returns where that ends.
func dataValues(text string, start, depth int) (spans []Span, end int) {
	end = start
	inData := false
	for line := range strings.Lines(text[start:]) {
		own, isEdge := depthOf(line, depth)
		code, _, _ := strings.Cut(strings.TrimRight(line[own:], " \t\r\n"), " #")
		value := strings.Trim(code[strings.LastIndexByte(code, ' ')+1:], `"'`)
		switch {
		case isEdge && end > start:
			return spans, end
		case code == "" || code[0] == '#':
		case own <= depth:
			inData = code == "data:"
		case inData && len(value) >= 8 && forward(value, 0, len(value), isBase64) == len(value):
			at := end + own + strings.LastIndex(line[own:own+len(code)], value)
			spans = append(spans, Span{at, at + len(value), kindKubernetes})
		}
		end += len(line)
	}
	return spans, end
}
