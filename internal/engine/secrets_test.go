package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/tools/sandbox/sandboxtest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// password has what JSON, URLs and shells would each read in their own way.
const password = `Xk9#mQ2$vL7p!a&Z4`

var anyMask = regexp.MustCompile(`\[masked:[\w-]+:\w+\]`)

// relays returns an agent that makes these calls in turn, each given as its name
// and arguments. MASK in those is the first mask that it was shown.
func relays(pairs ...string) *mind {
	return thinks(func(r *model.Request) model.Reply {
		if n := 2 * (turn(r) - 1); n < len(pairs) {
			return uses(pairs[n], strings.ReplaceAll(pairs[n+1], "MASK", anyMask.FindString(ct.Text(r.Messages...))))
		}
		return says(newest(r))
	})
}

// vault is a tool that gives out the password.
func vault() tool.Tool {
	return tool.Func("vault", "A tool.", tool.Read, func(_ context.Context, in thing) (object, error) {
		return object{"password": password, "got_it": in.What == password}, nil
	})
}

func TestAStepsToolGetsTheValueWhetherOrNotItWasMasked(t *testing.T) {
	for field, value := range map[string]string{
		"idempotency_key": "0b6c8e1e-5a77-4b0e-9a55-3c1d2f7e8a90",
		"page_token":      "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA",
		"api_key":         "0b6c8e1e-5a77-4b0e-9a55-3c1d2f7e8a90",
		"password":        `a"b\c ` + password,
		"note":            githubToken,
	} {
		w := new(world)
		s := tell(t, strings.ReplaceAll(`-- workflows/w.yaml
input: {F: string}
steps:
  - {id: both, value: {plain: "${{ input.F }}", json: "x${{ [input.F] }}"}}
  - {tool: pay, with: {what: "${{ steps.both.plain }}"}}
  - {tool: pay, with: {what: "${{ steps.both.json }}"}}`, "F", field), agrees(), w.tool("pay", tool.Write))
		s.run("w", object{field: value}).is(journal.StatusDone)
		w.saw(t, "pay "+value, "pay x"+encode([]string{value}))
		if secret := field != "idempotency_key" && field != "page_token"; secret {
			s.holdsNo(value[len(value)-12:])
		} else if !strings.Contains(string(s.res.Output), value) {
			t.Errorf("%s is masked: %s", field, s.res.Output)
		}
	}
}

func TestAnExpressionComputesWithTheValueAndShowsNoPartOfIt(t *testing.T) {
	w := new(world)
	s := tell(t, `-- workflows/w.yaml
input: {token: string}
steps:
  - {id: facts, value: {size: "${{ size(input.token) }}", ours: "${{ input.token.startsWith('ghp_') ? 'yes' : 'no' }}"}}
  - {id: cut, value: "ends ${{ input.token.substring(20).upperAscii() }}"}
  - {if: "${{ input.token.endsWith('`+githubToken[38:]+`') }}", tool: pay, with: {what: "${{ steps.cut }}"}}
  - {id: bad, optional: true, value: "${{ timestamp(input.token.substring(4)) }}"}
output: {facts: "${{ steps.facts }}", plain: "${{ input.token.replace('[masked:', '[a ').substring(0, 13) }}"}`, agrees(), w.tool("pay", tool.Write))
	s.run("w", githubToken).gives(`{"facts": {"size": 40, "ours": "yes"}, "plain": "[a github-pat"}`)
	tail := strings.ToUpper(githubToken[20:])
	w.saw(t, "pay ends "+tail)
	s.holdsNo(tail)
	s.holdsNo(githubToken[4:16])
}

func TestContractsAndRulesJudgeTheValueNotItsMask(t *testing.T) {
	w := new(world)
	const definitions = `-- guard.yaml
forbidden: [{tool: pay, when: "args.what.endsWith('9')"}]
-- workflows/inner.yaml
input: {pin: x1234567|x1234569}
steps: [{tool: pay, with: {what: "${{ input.pin }}"}}]
-- workflows/w.yaml
input: {password: any}
steps: [{workflow: inner, with: {pin: "${{ input.password }}"}}]`
	s := tell(t, definitions, agrees(), w.tool("pay", tool.Write))
	s.run("w", object{"password": "x1234567"}).is(journal.StatusDone)
	s.run("w", object{"password": "x1234569"}).fails(journal.FailGuard, "forbidden")
	s.run("w", object{"password": "y1234567"}).fails(journal.FailContract, "pin").holdsNo("y1234567")
	w.saw(t, "pay x1234567")
}

func TestAnUndoGetsTheWholeResultWithItsValues(t *testing.T) {
	type booking struct {
		Terms    string `json:"terms"`
		Key      string `json:"booking_key"`
		Password string `json:"password"`
	}
	made := booking{strings.Repeat("No refunds. ", 5000), "bk7Hq2Lw9Zr4Tx6Vn8Mc3", `q"` + password}
	var undone []booking
	book := tool.Func("book", "Book.", tool.Write, func(context.Context, thing) (booking, error) { return made, nil },
		tool.Undo(func(_ context.Context, _ thing, b booking) error { undone = append(undone, b); return nil }))
	s := tell(t, agent("a", "tools: [book]")+"-- workflows/w.yaml\nsteps: [{tool: book, with: {what: room}}]", does("book", `{"what": "room"}`), book)
	for name, input := range map[string]any{"a": "Go.", "w": nil} {
		undone = nil
		s.run(name, input).is(journal.StatusDone).did(s.Rollback(t.Context(), s.res.Run)).is(journal.StatusCancelled).holdsNo(password)
		if len(undone) != 1 || undone[0] != made {
			t.Errorf("%s: the undo got %.200q", name, undone)
		}
	}
}

func TestTheUndoOfACommandGetsAllThatItPrinted(t *testing.T) {
	d := desk{dir: sandboxtest.New(t, "").Project}
	s := d.tell(t, agent("a", "tools: [book]")+`-- config.yaml
tools:
  book:
    run: [sh, -c, 'yes ab | head -20000; printf "password=%s%s" Zx81 kk']
    undo: [sh, -c, 'printf %s "$1" | wc -c | tr -d " " >> log; printf "%s\n" "$1" | tail -1 >> log', sh, "${{ result.text }}"]
    outside: true
    risk: write`, does("book", "{}"))
	s.run("a", "Go.").did(s.Rollback(t.Context(), s.res.Run)).holdsNo("Zx81kk")
	d.got(t, "60015 password=Zx81kk")
}

func TestAnAgentsMaskGoesBackUnaskedOnlyToWhereItCameFrom(t *testing.T) {
	w := new(world)
	definitions := agent("a", "tools: [vault, post]") + "-- guard.yaml\nalways_allow: [post, vault]"
	const ask, back = `{"what": "first"}`, `{"what": "MASK"}`
	s := tell(t, definitions, relays("vault", ask, "vault", back), vault(), w.tool("post", tool.Read))
	if s.run("a", "Go.").is(journal.StatusDone).holdsNo(password); !strings.Contains(string(s.res.Output), `got_it\":true`) {
		t.Errorf("the vault did not get its own value back: %s", s.res.Output)
	}

	s = tell(t, definitions, relays("vault", ask, "post", back), vault(), w.tool("post", tool.Read))
	if q := s.run("a", "Go.").asks(journal.Approval).res.Requests[0]; q.Context.Rule != "secret" || !strings.Contains(q.Summary, "post would get the secret behind [masked:password:") {
		t.Errorf("the request is %s", encode(q))
	}
	s.answer("deny").is(journal.StatusDone)
	w.saw(t)
	s.run("a", "Go.").asks(journal.Approval).answer("approve").is(journal.StatusDone).holdsNo(password)
	w.saw(t, "post "+password)
}

func TestAStepAsksBeforeItPublishesASecretThatWasOnlyMentioned(t *testing.T) {
	const reviews = `{id: a, verify: {diff: "${{ input.task }}", critics: [security-critic], fail_on: none}}`
	const answers = `{id: a, agent: a, with: {task: "${{ input.task }}"}}`
	repo := committed(t, "app.ini", "token = "+githubToken+"\n")
	for name, c := range map[string]struct {
		step, task, reads, reply, posted string
		asks                             bool
	}{
		"a field from the input": {answers, githubToken, "", "MASK", "Bearer ${{ steps.a.text }}", false},
		"a summary":              {answers, githubToken, "", "They pasted MASK.", "${{ steps.a.text }}", true},
		"a summary, reworked":    {answers, githubToken, "", "They pasted MASK.", "${{ steps.a.text.upperAscii() }}", true},
		"a summary, cleaned":     {answers, githubToken, "", "They pasted MASK.", "${{ steps.a.text.replace('[masked:', '[a ') }}", false},
		"a field from a file":    {answers, "Go.", "app.ini", "MASK", "${{ steps.a.text }}", true},
		"a review's findings":    {reviews, "--- a/b\n+++ b/b\n@@ -0,0 +1 @@\n+" + githubToken + "\n", "", cleanText, "Found ${{ steps.a.findings }}", true},
	} {
		t.Run(name, func(t *testing.T) {
			m := thinks(func(r *model.Request) model.Reply {
				if c.reads != "" && turn(r) == 1 {
					return uses("read", encode(object{"path": c.reads}))
				}
				return says(strings.ReplaceAll(c.reply, "MASK", anyMask.FindString(ct.Text(r.Messages...))))
			})
			// The question comes between, so that a resume has to remember the mention.
			for _, pause := range []string{"", "  - {ask: Go on}\n"} {
				w := new(world)
				definitions := agent("a", "tools: [read]") + "-- workflows/w.yaml\ninput: {task: string}\nsteps:\n  - " + c.step + "\n" + pause +
					`  - {tool: post, with: {what: "` + c.posted + `"}}`
				s := tellWith(t, m, convoke.Options{Dir: repo.Dir, Definitions: files(definitions), Tools: []tool.Tool{w.tool("post", tool.Write)}}).run("w", c.task)
				if pause != "" {
					s.answer(s.res.Requests[0].Options[0], "Yes.")
				}
				if !c.asks {
					s.is(journal.StatusDone)
				} else if w.saw(t); s.asks(journal.Approval).res.Requests[0].Context.Rule != "secret" {
					t.Errorf("the request is %s", encode(s.res.Requests))
				}
			}
		})
	}
}

func TestAMaskGoesBackToAnyToolOfItsServer(t *testing.T) {
	d := newDesk(t)
	// The server's last words, which hold a token, are the result of the call that it died in.
	m := relays("mcp__desk__die", "{}", "mcp__desk__file", `{"token": "MASK"}`)
	d.config = strings.Replace(d.config, `"korean"`, `"die"`, 1)
	d.tell(t, clerk+"-- guard.yaml\nalways_allow: [\"mcp__desk__*\"]\n-- recovery.yaml\ntool_error: {max_attempts: 0}", m).
		run("a", "Go.").is(journal.StatusDone).holdsNo(githubToken)
	d.got(t, "die file")
}

func TestNeitherAProofNorACriticIsGivenASecret(t *testing.T) {
	needs(t)
	const shows = `echo MASK | tr a-z A-Z; `
	for _, proof := range []object{
		{"command": shows + testsDue},
		{"command": "sh p.sh", "files": []object{{"path": "p.sh", "content": shows + testsDue}}},
		{"command": testsDue, "files": []object{{"path": "due.sh", "content": "echo 4 # MASK"}}},
	} {
		repo := committed(t, "due.sh", "total=2 # "+githubToken+"\necho $total\n").Write("due.sh", "total=2 # "+githubToken+"\necho $((total * 2))\n")
		replies := proves(nil)
		replies["prover"] = func(r *model.Request) model.Reply {
			mask := anyMask.FindString(ct.Text(r.Messages...))
			if turn(r) == 1 && mask != "" {
				return uses("shell", encode(object{"command": strings.ReplaceAll(shows, "MASK", mask)}))
			} else if turn(r) == 2 && !strings.Contains(newest(r), "came from elsewhere") {
				t.Errorf("the prover's own call gave %s", newest(r))
			}
			return says(strings.ReplaceAll(encode(proof), "MASK", mask))
		}
		s, _ := convene(t, repo, replies)
		evidence(t, s.review(convoke.Review{}).verdict(review.RevisionNeeded), "P0 due.sh:2 confirmed")
		s.holdsNo(strings.ToUpper(githubToken))
	}
}

func TestAToolThatEchoesAMaskIsNotItsOrigin(t *testing.T) {
	w := new(world)
	echo := tool.Func("echo", "Echo.", tool.Read, func(ctx context.Context, in thing) (string, error) {
		return "[" + in.What, w.do(ctx, "echo")
	})
	m := thinks(func(r *model.Request) model.Reply {
		mask := anyMask.FindString(ct.Text(r.Messages...))
		return uses("echo", encode(thing{mask[min(turn(r)%2, 1):]}))
	})
	tell(t, agent("a", "tools: [echo]"), m, echo).run("a", "Use "+githubToken).asks(journal.Approval)
	w.saw(t, "echo")
}

func TestAMaskThatStandsForNothingReachesNoToolUnasked(t *testing.T) {
	for _, mask := range []string{"[masked:generic-api-key]", "[masked:github-pat:0123abcd]", "[masked:github-pat:01"} {
		w := new(world)
		s := tell(t, agent("a", "tools: [pay]")+"-- workflows/w.yaml\ninput: {key: string}\nsteps: [{tool: pay, with: {what: '${{ input.key }}'}}]",
			relays("pay", encode(thing{mask})), w.tool("pay", tool.Write))
		if s.run("a", "Go.").is(journal.StatusDone); !strings.Contains(string(s.res.Output), "stands for no value") {
			t.Errorf("the agent was told %s", s.res.Output)
		}
		s.run("w", mask).asks(journal.Approval).answer("deny").fails(journal.FailGuard, "denied")
		w.saw(t)
	}
}

func TestASecretStaysInAFileThatAnAgentWritesBack(t *testing.T) {
	if !sandboxtest.New(t, "").Available() {
		sandboxtest.Missing(t, "a sandbox")
	}
	const cat, read = `{"command": "cat app.ini"}`, `{"path": "app.ini"}`
	for _, secret := range []string{githubToken, password} {
		for i, calls := range [][]string{
			{"shell", cat, "shell", `{"command": "cat > app.ini <<END\nDB_PASSWORD=MASK\nPORT=2\nEND"}`},
			{"shell", cat, "shell", `{"command": "printf '%s\\n' \"DB_PASSWORD=MASK\" PORT=2 > app.ini"}`},
			{"shell", cat, "write", `{"path": "app.ini", "content": "DB_PASSWORD=MASK\nPORT=2\n"}`},
			{"read", read, "write", `{"path": "./app.ini", "content": "DB_PASSWORD=MASK\nPORT=2\n"}`},
			{"read", read, "edit", `{"path": "app.ini", "old": "MASK\nPORT=1", "new": "MASK\nPORT=2"}`},
			{"read", read, "write", `{"path": "app.ini", "content": ""}`, "write", `{"path": "app.ini", "content": "DB_PASSWORD=MASK\nPORT=2\n"}`},
		} {
			repo := gittest.New(t).Write("app.ini", "DB_PASSWORD="+secret+"\nPORT=1\n")
			s := tellWith(t, relays(calls...), convoke.Options{Dir: repo.Dir, Definitions: files(agent("a", "tools: [shell, read, write, edit]"))})
			s.run("a", "Go.").is(journal.StatusDone).holdsNo(secret)
			if _, err := s.Apply(t.Context(), s.res.Run); err != nil {
				t.Fatal(err)
			}
			if got, _ := os.ReadFile(repo.Path("app.ini")); string(got) != "DB_PASSWORD="+secret+"\nPORT=2\n" {
				t.Errorf("way %d left %q", i, got)
			}
		}
	}
	repo := gittest.New(t).Write("app.ini", "DB_PASSWORD="+password+"\n")
	tellWith(t, relays("read", read, "write", `{"path": "README", "content": "MASK"}`),
		convoke.Options{Dir: repo.Dir, Definitions: files(agent("a", "tools: [read, write]"))}).run("a", "Go.").asks(journal.Approval)
}

func TestCodeThatNamesAKeyCanBeReadAndEdited(t *testing.T) {
	const line = "api_key = self._api_key_v2"
	m := ct.NewModel(t, ct.Script{"a": {
		ct.Call("read", object{"path": "client.py"}),
		ct.Call("edit", object{"path": "client.py", "old": "self._api_key_v2", "new": "self._api_key_v3"}).When(line),
		ct.Say("Done.").When("Edited"),
	}})
	tellWith(t, m, convoke.Options{Dir: gittest.New(t).Write("client.py", line+"\n").Dir, Definitions: files(agent("a", "tools: [read, edit]"))}).
		run("a", "Go.").is(journal.StatusDone)
}

func TestOnlyTheSecretsAmongConfiguredValuesAreMasked(t *testing.T) {
	env := map[string]string{"AWS_REGION": "eu-central-1", "OPENAI_API_KEY": "anything", "DEPLOY_PASS": "marmalade", "PATH": os.Getenv("PATH")}
	s := tellWith(t, relays(), convoke.Options{Getenv: func(name string) string { return env[name] }, Definitions: files(agent("a", "tools: [deploy]") + `-- config.yaml
tools: {deploy: {run: ["true"], env: [AWS_REGION, DEPLOY_PASS], outside: true, risk: write}}`)})
	if s.run("a", "Deploy anything to eu-central-1 with marmalade").holdsNo("marmalade"); !strings.Contains(string(s.res.Output), "Deploy anything to eu-central-1 with [masked:") {
		t.Errorf("the model read %s", s.res.Output)
	}
}

// machine opens a runtime with a state directory of its own, on a shared store.
func machine(t *testing.T, store journal.Store, key string, w *world) *story {
	return tellWith(t, agrees(), convoke.Options{Store: store, Tools: []tool.Tool{w.tool("pay", tool.Write, w.undo())},
		Getenv: func(name string) string { return map[string]string{"CONVOKE_SEAL_KEY": key}[name] },
		Definitions: files(`-- workflows/w.yaml
input: {password: string, check: boolean}
steps:
  - {id: person, ask: "Go on with ${{ input.password }}?"}
  - {tool: pay, with: {what: fee}}
  - {if: "${{ input.check }}", value: "${{ size(input.password) }}"}
  - {tool: pay, with: {what: "${{ input.password }} ${{ steps.person.text }}"}}`)})
}

func TestWorkThatNeedsASecretWaitsForItsKey(t *testing.T) {
	key := strings.Repeat("k3y", 11)
	for _, check := range []bool{false, true} {
		w, path := new(world), filepath.Join(t.TempDir(), "journal.db")
		store := openSQLite(t, path)
		first := machine(t, store, key, w).run("w", object{"password": password, "check": check}).asks(journal.Question)
		if _, err := first.Answer(t.Context(), journal.Answer{Request: first.res.Requests[0].ID, Option: "reply", Text: githubToken}); err != nil {
			t.Fatal(err)
		}
		keyless := machine(t, store, "", w).did(first.res, nil).resume().asks(journal.SealKey).answer("retry").asks(journal.SealKey)
		if q := keyless.res.Requests[0]; !strings.Contains(q.Summary, "CONVOKE_SEAL_KEY") || strings.HasSuffix(string(q.Context.Step), "call") == check {
			t.Errorf("the request is %s", encode(q))
		}
		w.saw(t, "pay fee")

		done := machine(t, store, key, w).did(keyless.res, nil).answer("retry").is(journal.StatusDone)
		both := password + " " + githubToken
		w.saw(t, "pay fee", "pay "+both)
		keyless.did(keyless.Rollback(t.Context(), done.res.Run)).asks(journal.SealKey)
		done.did(keyless.res, nil).answer("retry").is(journal.StatusCancelled)
		w.saw(t, "pay fee", "pay "+both, "undo "+both, "undo fee")

		for _, suffix := range []string{"", "-wal"} {
			if data, _ := os.ReadFile(path + suffix); bytes.Contains(data, []byte(password)) || bytes.Contains(data, []byte(githubToken)) {
				t.Errorf("a secret can be read in journal.db%s", suffix)
			}
		}
	}
}

func TestAShortKeyIsRefusedBeforeAnyWork(t *testing.T) {
	_, err := machine(t, nil, "short", new(world)).Runtime.Run(t.Context(), "w", object{"password": "", "check": false})
	if !errors.As(err, new(*convoke.RefusedError)) || !strings.Contains(err.Error(), "CONVOKE_SEAL_KEY: a key needs") {
		t.Errorf("the error is %v", err)
	}
}

func TestNoCrashPartsAMaskFromItsValue(t *testing.T) {
	for cut := 1; cut <= 8; cut++ {
		w, store := new(world), newFrailStore(t)
		s := tellWith(t, agrees(), convoke.Options{Store: store, Tools: []tool.Tool{vault(), w.tool("pay", tool.Write, tool.Idempotent())},
			Definitions: files(`-- workflows/w.yaml
input: {task: string}
steps: [{id: v, tool: vault, with: {what: x}}, {tool: pay, with: {what: "${{ steps.v.password }}"}}]`)})
		events := 0
		s.crash(store, "w", func(journal.Event) bool { events++; return events > cut }).resume().is(journal.StatusDone)
		w.saw(t, "pay "+password)
	}
}

func TestAReviewOfOneLineInAHugeFileSealsNothingElse(t *testing.T) {
	var rows strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&rows, "%d,key,password=Zx81k%d\n", i, i)
	}
	repo := gittest.New(t).Write("rows.csv", rows.String())
	repo.Git("add", "-A")
	repo.Git("commit", "-m", "Add rows")
	repo.Write("rows.csv", rows.String()+"last,key,password="+password+"\n")
	s := tellWith(t, agrees(), convoke.Options{Dir: repo.Dir})
	run, err := s.StartReview(t.Context(), convoke.Review{})
	s.did(journal.Result{Run: run}, err).holdsNo(password)
	if sealed, err := s.Store().Sealed(t.Context(), run); err != nil || len(sealed) == 0 || len(sealed) > 10 {
		t.Errorf("%d values were sealed: %v", len(sealed), err)
	}
}

func TestAnInputsHashTellsSecretsApartAndGivesNoneAway(t *testing.T) {
	hash := func(s *story) string {
		events, _ := journal.Read(t.Context(), s.Store(), "r")
		c, _ := journal.Decode[record.Creation](events[0])
		return c.InputHash
	}
	input := object{"password": password, "check": false}
	one := machine(t, nil, "", new(world)).run("w", input, convoke.WithID("r")).run("w", input, convoke.WithID("r"))
	if _, err := one.Start(t.Context(), "w", object{"password": "Zx81!kk", "check": false}, convoke.WithID("r")); !errors.Is(err, journal.ErrDuplicate) {
		t.Errorf("with another password, the error is %v", err)
	}
	if other := machine(t, nil, "", new(world)).run("w", input, convoke.WithID("r")); hash(one) == hash(other) {
		t.Error("the hash can be computed without the key")
	}
}
