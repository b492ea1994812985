package cli

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The tool pay says on one named pipe that it has begun, and finishes a moment after
// it is released on another. Beside it, a second branch waits for a cue and then releases it.
const (
	shopConfig = `tools:
  pay: {run: [sh, -c, "echo > paying; read x < release; sleep 0.2; echo paid >> ledger"], outside: true, risk: write}
  await: {run: [sh, -c, "read x < cue"], outside: true, risk: read}
  release: {run: [sh, -c, "echo > release"], outside: true, risk: read}`
	shopWorkflow = `steps:
  - parallel:
      - {id: pay, tool: pay}
      - {id: beside, steps: [{tool: await}, {tool: release}]}`
)

// A shop is a project whose commands run as processes of their own.
type shop struct {
	*testing.T
	dir   string
	env   []string
	pipes map[string]*os.File
}

func newShop(t *testing.T) *shop {
	provider := newStage(t).server.URL
	s := &shop{T: t, dir: t.TempDir(), pipes: map[string]*os.File{}}
	s.env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "OLLAMA_HOST=" + provider}
	s.must(os.MkdirAll(filepath.Join(s.dir, ".convoke", "workflows"), 0o700))
	for name, text := range map[string]string{
		"config.yaml":         shopConfig,
		"guard.yaml":          "always_allow: [pay]",
		"workflows/sell.yaml": shopWorkflow,
	} {
		s.must(os.WriteFile(filepath.Join(s.dir, ".convoke", name), []byte(text), 0o600))
	}
	for _, name := range []string{"paying", "cue", "release"} {
		path := filepath.Join(s.dir, name)
		s.must(syscall.Mkfifo(path, 0o600))
		pipe, err := os.OpenFile(path, os.O_RDWR, 0)
		s.must(err)
		t.Cleanup(func() { pipe.Close() })
		s.pipes[name] = pipe
	}
	s.must(s.convoke("trust").Run())
	return s
}

func (s *shop) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shop) convoke(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), "convoke", args...)
	cmd.Dir = s.dir
	cmd.Env = s.env
	return cmd
}

func (s *shop) awaitPayment() {
	s.Helper()
	s.must(s.pipes["paying"].SetReadDeadline(time.Now().Add(time.Minute)))
	_, err := s.pipes["paying"].Read(make([]byte, 1))
	s.must(err)
}

func (s *shop) send(pipe string) {
	s.Helper()
	_, err := io.WriteString(s.pipes[pipe], "\n")
	s.must(err)
}

// paidOnce checks that the payment was made, and that the run knows it.
func (s *shop) paidOnce(run string) {
	s.Helper()
	if ledger, _ := os.ReadFile(filepath.Join(s.dir, "ledger")); string(ledger) != "paid\n" {
		s.Errorf("the ledger holds %q", ledger)
	}
	if shown, _ := s.convoke("show", run).CombinedOutput(); !strings.Contains(string(shown), "✓ call pay") {
		s.Errorf("the run has no result of the payment:\n%s", shown)
	}
}

func TestAHangUpLetsAnOutsideWriteFinish(t *testing.T) {
	// If these tests run under nohup, the command would otherwise ignore the signal too.
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGHUP)
	defer signal.Stop(caught)

	s := newShop(t)
	cmd := s.convoke("run", "sell", "--run-id", "r")
	s.must(cmd.Start())
	s.awaitPayment()
	s.must(cmd.Process.Signal(syscall.SIGHUP))
	s.send("release")
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != int(exitInterrupted) {
		t.Errorf("the command ended with %v", err)
	}
	s.paidOnce("r")
}

// This is what becomes of "convoke run sell 2>&1 | head -1".
func TestAClosedPipeLetsAnOutsideWriteFinish(t *testing.T) {
	s := newShop(t)
	cmd := s.convoke("run", "sell", "--run-id", "r")
	output, err := cmd.StdoutPipe()
	s.must(err)
	cmd.Stderr = cmd.Stdout
	s.must(cmd.Start())
	s.awaitPayment()
	s.must(output.Close())
	s.send("cue")  // the other branch prints its progress before it releases the payment
	_ = cmd.Wait() // once the run is released, the closed pipe may end the command
	s.paidOnce("r")
}
