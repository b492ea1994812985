package pii

import "testing"

func TestPersonalDataIsFoundAfterAnEscapeAndBeforeAWord(t *testing.T) {
	for text, want := range map[string]string{
		`"Card:\n4111111111111111\t123-45-6789"`: `"Card:\n[masked:card-number]\t[masked:ssn]"`,
		`"Ann \u003cann@example.com\u003e"`:      `"Ann \u003c[masked:email]\u003e"`,
		`"jos\u00e9@example.com"`:                `"jos\[masked:email]"`,
		`"\"Card:\\n4111111111111111\""`:         `"\"Card:\\n[masked:card-number]\""`,
		"BE68 5390 0754 7034 BIC":                "[masked:iban] BIC",
		"BE68 5390 0754 7035 BIC":                "BE68 5390 0754 7035 BIC",
	} {
		if got := Mask(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
