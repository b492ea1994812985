//go:build unix

package engine_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/meter"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/model/openai"
)

// maxOverhead bounds the CPU of a model call, in bare HTTP calls.
const maxOverhead = 5

// overheadCalls is the number of model calls in a batch, and in a review.
const overheadCalls = 13

// BenchmarkModelCallOverhead compares the CPU of a model call with that of posting
// the same request and reading the reply. The call masks a kilobyte of new text,
// reserves its cost, and syncs its intent and its result to SQLite. The server is
// another process, so that its CPU counts for neither.
func BenchmarkModelCallOverhead(b *testing.B) {
	url := startOverheadServer(b)
	endpoint := meter.Endpoint{Model: openai.NewChat(openai.Options{URL: url + "/v1"}), Name: "m"}
	endpoint.Info.Input, endpoint.Info.Output = 1e6, 1e6
	pool := &meter.Pool{
		Traffic: new(meter.Traffic),
		Open:    func(context.Context, string) (meter.Endpoint, error) { return endpoint, nil },
		Service: func(string) string { return "lab" },
	}
	masker, limits, budget := secrets.New(secrets.Options{}), spec.DefaultLimits(), model.USD(math.MaxInt64/2)
	m := meter.New(pool, spec.DefaultRecovery(), new(journal.Ledger), masker.Text)

	var ratio float64
	insideRun(b, openOverheadRuntime(b, url), func(ctx context.Context, s durable.Scope) {
		c := meter.Call{Models: []string{"lab/m"}, Limits: &limits, Account: (*meter.Account)(nil).Open(s, &budget, nil)}
		ratio = besideBare(b, url, func(first int, texts []string) {
			for i, text := range texts {
				c.Conversation = meter.NewConversation(s.Key(), "judge", "Say whether the code is right.", nil, nil)
				c.Conversation.Add(model.Message{Role: model.User, Text: masker.Text(text)})
				if _, err := m.Call(ctx, s.Sub(strconv.Itoa(first+i)), c); err != nil {
					b.Error(err)
				}
			}
		})
	})
	if ratio > maxOverhead {
		b.Errorf("a call takes %.1f times the CPU of a bare one, want at most %d", ratio, maxOverhead)
	}
}

// BenchmarkAgentStepOverhead adds all that surrounds the call: a step, an agent,
// their contracts, and a share of starting and ending the run.
func BenchmarkAgentStepOverhead(b *testing.B) {
	url := startOverheadServer(b)
	rt := openOverheadRuntime(b, url)
	besideBare(b, url, func(_ int, texts []string) {
		if res, err := rt.Run(b.Context(), "calls", object{"texts": texts}); err != nil || res.Status != journal.StatusDone {
			b.Fatal(err, encode(res))
		}
	})
}

// besideBare takes turns between batches of calls and of bare requests, and
// reports the CPU of each and their ratio. first numbers a batch's first call.
func besideBare(b *testing.B, url string, batch func(first int, texts []string)) (ratio float64) {
	var made int
	next := func() time.Duration {
		texts := make([]string, overheadCalls)
		for i := range texts {
			texts[i] = strings.Repeat(fmt.Sprintf("\tif err := store.Put(ctx, key%06d, \"paid\"); err != nil {\n", made+i), 17)
		}
		defer func() { made += len(texts) }()
		return cpuOf(b, func() { batch(made, texts) })
	}
	next() // compiles what later calls reuse
	request := post(b, url+"/last", nil)

	var whole, bare time.Duration
	for b.Loop() {
		whole += next()
		bare += cpuOf(b, func() {
			for range overheadCalls {
				post(b, url+"/v1/chat/completions", request)
			}
		})
	}
	calls, ratio := float64(b.N*overheadCalls), float64(whole)/float64(bare)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(whole.Microseconds())/calls, "cpu-µs/call")
	b.ReportMetric(float64(bare.Microseconds())/calls, "cpu-µs/bare-call")
	b.ReportMetric(ratio, "ratio")
	if ratio > maxOverhead { // a benchmark that fails prints no metrics
		b.Logf("%v of CPU for a call, and %v for a bare one", whole/time.Duration(calls), bare/time.Duration(calls))
	}
	return ratio
}

// insideRun calls work in place of a new run's workflow.
func insideRun(b *testing.B, rt *convoke.Runtime, work func(context.Context, durable.Scope)) {
	run, err := rt.Start(b.Context(), "judge", "unused")
	if err != nil {
		b.Fatal(err)
	}
	owner, err1 := rt.Store().Claim(b.Context(), run)
	history, err2 := journal.Read(b.Context(), rt.Store(), run)
	if err := errors.Join(err1, err2); err != nil {
		b.Fatal(err)
	}
	err = durable.Drive(b.Context(), durable.Job{ID: run, Owner: owner, History: history,
		Work: func(ctx context.Context, s durable.Scope) (journal.Ending, error) {
			work(ctx, s)
			return journal.Ending{Status: journal.StatusDone}, nil
		}})
	if err != nil {
		b.Fatal(err)
	}
}

func openOverheadRuntime(b *testing.B, url string) *convoke.Runtime {
	workflow := "input: {texts: [string]}\nsteps:\n"
	for i := range overheadCalls {
		workflow += fmt.Sprintf("  - {agent: judge, with: {task: \"${{ input.texts[%d] }}\"}}\n", i)
	}
	dir := b.TempDir()
	env := map[string]string{"HOME": dir, "CONVOKE_STORE": filepath.Join(dir, "journal.db")}
	rt, err := convoke.Open(b.Context(), convoke.Options{Dir: dir, Getenv: func(name string) string { return env[name] }, Definitions: files(`-- config.yaml
providers: {lab: {api: openai-chat, url: "` + url + `/v1"}}
tiers: {large: lab/m}
models: {lab/m: {input: 1, output: 2, context: 100000, max_output: 1000}}
-- agents/judge.md
---
description: Judges code.
---
Say whether the code is right.
-- workflows/calls.yaml
` + workflow)})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { rt.Close() })
	return rt
}

func cpuOf(b *testing.B, f func()) time.Duration {
	used := func() time.Duration {
		var u syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &u); err != nil {
			b.Fatal(err)
		}
		return time.Duration(u.Utime.Nano() + u.Stime.Nano())
	}
	before := used()
	f()
	return used() - before
}

func post(b *testing.B, url string, body []byte) []byte {
	res, err := http.Post(url, "application/json", bytes.NewReader(body))
	if err != nil {
		b.Fatal(err)
	}
	defer res.Body.Close()
	reply, err := io.ReadAll(res.Body)
	if err != nil || len(reply) == 0 {
		b.Fatal("no reply: ", err)
	}
	return reply
}

// startOverheadServer runs BenchmarkOverheadServer in a copy of this program.
func startOverheadServer(b *testing.B) (url string) {
	cmd := exec.CommandContext(context.WithoutCancel(b.Context()), os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkOverheadServer$", "-test.benchtime=1x")
	cmd.Env = []string{"OVERHEAD_SERVER=1"}
	in, _ := cmd.StdinPipe() // a failure here fails Start too
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		in.Close()
		if err := cmd.Wait(); err != nil {
			b.Error(err)
		}
	})
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if _, url, found := strings.Cut(lines.Text(), "serving "); found {
			return url
		}
	}
	b.Fatal("the server did not start")
	return ""
}

// BenchmarkOverheadServer measures nothing: it is the other process of the
// benchmarks above, and serves until its input closes.
func BenchmarkOverheadServer(b *testing.B) {
	if os.Getenv("OVERHEAD_SERVER") == "" {
		b.Skip("the other benchmarks start this")
	}
	var last atomic.Value
	mux := http.NewServeMux()
	mux.HandleFunc("/last", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%s", last.Load()) })
	mux.HandleFunc("/v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the client reports a broken request
		last.Store(body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"choices":[{"index":0,"delta":{"role":"assistant","content":"It is right."},"finish_reason":"stop"}]}`, "\n\n",
			`data: {"choices":[],"usage":{"prompt_tokens":300,"completion_tokens":4}}`, "\n\ndata: [DONE]\n\n")
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	fmt.Println("serving", server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin) // an error means the same as the end
}
