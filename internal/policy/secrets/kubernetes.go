package secrets

import "strings"

// kindKubernetes has gitleaks' name, and serves for a Secret in JSON too.
const kindKubernetes = "kubernetes-secret-yaml"

// A secretEntry is one key of a Kubernetes Secret, and its value.
type secretEntry struct{ key, value string }

// isSecretIn reports whether the entry is to be masked in this section of a Secret.
// What is in base64 always is. Under stringData, settings and placeholders stay readable.
func (e secretEntry) isSecretIn(section string) bool {
	value := e.value
	switch section {
	case "data":
		return len(value) >= 8 && forward(value, 0, len(value), isBase64) == len(value)
	case "stringData":
		if isTooShort(value) {
			return false
		}
		isEncrypted := strings.HasPrefix(value, "ENC[") // by SOPS
		isHelm := strings.HasPrefix(value, "{{")
		return !isEncrypted && !isHelm && !namesSetting(e.key) && !isPlaceholder(value) && !isPlace(value) && !HasMask(value)
	}
	return false
}

// findKubernetesData finds the values of the Secrets in a text, whatever their names.
func findKubernetesData(text string) (spans []Span) {
	read := 0
	hasJSON := false
	for at := range occurrences(text, "Secret") {
		word := text[at:forward(text, at, 16, isName)]
		keyEnd := backward(text, at, 8, func(c byte) bool { return isBlank(c) || isQuote(c) || c == ':' })
		if word != "Secret" && word != "SecretList" || !strings.HasSuffix(text[:keyEnd], "kind") {
			continue
		}
		if text[keyEnd] != ':' {
			hasJSON = true
		} else if at >= read && word == "Secret" {
			found, end := findInYAMLSecret(text, read, keyEnd-len("kind"))
			spans = append(spans, found...)
			read = max(end, at)
		}
	}
	if hasJSON {
		spans = append(spans, findInJSONSecrets(text)...)
	}
	return spans
}
