package engine_test

import (
	"strings"
	"testing"

	"github.com/convoke/convoke/internal/engine"
)

func TestTypedInputThatIsNotUTF8IsRefused(t *testing.T) {
	s := tell(t, "-- workflows/w.yaml\ninput: {text: string}\nsteps: [{value: 1}]", agrees())
	for _, in := range []engine.TypedInput{
		{Text: new("caf\xe9")},
		{Pairs: []string{"text=caf\xe9"}},
		{Source: "in.json", Document: "{\"text\": \"caf\xe9\"}"},
	} {
		if got, err := s.project().ReadInput("w", in); err == nil || !strings.Contains(err.Error(), "not UTF-8") {
			t.Errorf("%+v gave %q, %v", in, got, err)
		}
	}
}

func TestARefusedInputIsNotQuotedWithItsSecrets(t *testing.T) {
	s := tell(t, "-- workflows/w.yaml\ninput: {count: integer}\nsteps: [{value: 1}]", agrees())
	token := "ghp_" + strings.Repeat("x7Kq2mZ9p", 4)
	_, err := s.Start(t.Context(), "w", map[string]any{"count": token})
	if err == nil || strings.Contains(err.Error(), token[:12]) {
		t.Errorf("the error is %v", err)
	}
}
