package engine_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convoke/convoke"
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

func TestARepeatedStartIsKnownUnderANewSealKey(t *testing.T) {
	dir, state := t.TempDir(), t.TempDir()
	start := func(key, tail string) error {
		env := map[string]string{"XDG_STATE_HOME": state, "CONVOKE_SEAL_KEY": strings.Repeat(key, 32)}
		rt, err := convoke.Open(t.Context(), convoke.Options{Dir: dir, Getenv: func(name string) string { return env[name] },
			Definitions: files("-- workflows/w.yaml\ninput: {token: string}\nsteps: [{value: 1}]")})
		if err != nil {
			t.Fatal(err)
		}
		defer rt.Close()
		_, err = rt.Start(t.Context(), "w", "ghp_"+strings.Repeat("x7Kq2mZ9p", 3)+"Lw4Rt8Yb"+tail, convoke.WithID("r"))
		return err
	}
	if err := errors.Join(start("", "1"), start("ab", "1")); err != nil {
		t.Errorf("with the old key at hand: %v", err)
	}
	if err := start("ab", "2"); err == nil {
		t.Error("another secret passed for the same input")
	}
	if err := errors.Join(os.Remove(filepath.Join(state, "convoke", "seal.key")), start("ab", "1")); err == nil || !strings.Contains(err.Error(), "another seal key") {
		t.Errorf("without the old key: %v", err)
	}
}
