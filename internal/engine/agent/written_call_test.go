package agent

import (
	"encoding/json"
	"strings"
	"testing"
)

func FuzzWrittenCall(f *testing.F) {
	for _, seed := range []string{`<tool_call>{"name": "read"}</tool_call>`, "```json\n{\"name\": \"read\", \"arguments\": {}}\n```", "<think>a</think>[TOOL_CALLS][", "Use `<function=read>`."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		noTools := session{toolset: new(toolset)}
		noTools.writesCall(reply)
		startsWithCall(reply)
		if quoted, _ := json.Marshal(map[string]string{"text": reply}); noTools.writesCall(string(quoted)) {
			t.Errorf("the answer %s was taken for a call", quoted)
		}
		// What follows could make the call a quotation, or a thought.
		hides := strings.Contains(reply, "`") || strings.Contains(reply, thoughtsEnd)
		if !hides && !noTools.writesCall("So: <function=read>"+reply) {
			t.Errorf("a call before %q was missed", reply)
		}
	})
}
