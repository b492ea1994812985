package engine_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

const shopToken = "tok-4f9Xq27LmZp8Rv1c"

// A shop is an HTTP service that notes what it is sent.
type shop struct {
	*httptest.Server
	mu      sync.Mutex
	got     []string // each as METHOD TARGET BODY
	headers []http.Header
}

// openShop starts a shop. answer is told which request it has, counting from 1.
func openShop(t *testing.T, answer func(w http.ResponseWriter, r *http.Request, n int)) *shop {
	s := &shop{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.got = append(s.got, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+string(body)))
		s.headers = append(s.headers, r.Header)
		n := len(s.got)
		s.mu.Unlock()
		answer(w, r, n)
	}))
	t.Cleanup(s.Close)
	return s
}

func replying(body string) func(http.ResponseWriter, *http.Request, int) {
	return func(w http.ResponseWriter, _ *http.Request, _ int) { fmt.Fprint(w, body) }
}

// tell opens definitions in which ${SHOP} is the shop's address.
func (s *shop) tell(t *testing.T, definitions string, m model.Model) *story {
	t.Helper()
	env := map[string]string{"SHOP": s.URL + "/", "SHOP_TOKEN": shopToken}
	return tellWith(t, m, convoke.Options{Definitions: files(definitions), Getenv: func(name string) string { return env[name] }})
}

func (s *shop) saw(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.got, want) {
		t.Errorf("the shop got\n%s\nwant\n%s", strings.Join(s.got, "\n"), strings.Join(want, "\n"))
	}
}

func (s *shop) header(request int, name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.headers[request-1].Get(name)
}

func (s *story) neverStored(secret string) {
	s.Helper()
	for e := range s.Events(s.Context(), s.res.Run, 0) {
		if strings.Contains(encode(e), secret) {
			s.Errorf("the journal holds %s: %s", secret, encode(e))
		}
	}
}

const shopTools = `-- config.yaml
tools:
  order:
    args: {id: string, "q?": string, "tags?": [string], "etag?": string}
    http:
      url: "${SHOP}/v1/my orders/${{ args.id }}.json?q=${{ args.q }}&tag=${{ args.tags }}&fixed=a%26b"
      headers: {Authorization: "Bearer ${SHOP_TOKEN}", If-None-Match: "${{ args.etag }}"}
  charge:
    args: {cents: integer, "note?": string}
    output: {id: integer}
    risk: write
    timeout: 30s
    http:
      method: post
      url: ${SHOP}/charges
      body: {cents: "${{ args.cents }}", note: "${{ args.note }}", coupon: null}
    undo: {method: DELETE, url: "${SHOP}/charges/${{ result.id }}"}
-- recovery.yaml
tool_error: {max_attempts: 1}
-- workflows/look.yaml
input: {id: string, "q?": string, "tags?": [string], "etag?": string}
steps: [{tool: order, with: "${{ input }}"}]
-- workflows/pay.yaml
steps: [{tool: charge, with: {cents: 5}}]
`

const charge5 = `POST /charges {"cents":5,"coupon":null}`

func TestAnArgumentStaysOneSegmentOrOneValue(t *testing.T) {
	s := openShop(t, replying("fine"))
	story := s.tell(t, shopTools, nil)
	story.run("look", object{"id": "7"}).gives(`{"text": "fine"}`)
	story.run("look", object{"id": "a/b?c#d:e %2e ${SHOP_TOKEN}", "q": "x&admin=1 é", "tags": []any{"a", "b,c"}, "etag": `"v1"`}).is(journal.StatusDone)
	for _, id := range []string{"", "..", "a/../b", `..\b`} {
		story.run("look", object{"id": id}).fails(journal.FailTool, "would lead to another path")
	}
	story.run("look", object{"id": "7", "etag": "a\r\nX-Admin: 1"}).fails(journal.FailTool, "line break")
	s.saw(t,
		"GET /v1/my%20orders/7.json?fixed=a%26b",
		"GET /v1/my%20orders/a%2Fb%3Fc%23d%3Ae%20%252e%20%24%7BSHOP_TOKEN%7D.json?q=x%26admin%3D1%20%C3%A9&tag=a&tag=b%2Cc&fixed=a%26b")
	if got := []string{s.header(1, "Authorization"), s.header(1, "If-None-Match"), s.header(2, "If-None-Match"), s.header(1, "Idempotency-Key")}; !slices.Equal(got, []string{"Bearer " + shopToken, "", `"v1"`, ""}) {
		t.Errorf("the headers are %q", got)
	}
}

func TestACredentialIsSentButNeverStored(t *testing.T) {
	s := openShop(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		http.Error(w, "we do not know "+r.URL.Query().Get("k")+" or "+r.Header.Get("X-Key"), http.StatusUnauthorized)
	})
	story := s.tell(t, `-- config.yaml
tools:
  send:
    http: {method: POST, url: "${SHOP}/send?k=${SHOP_TOKEN}", headers: {X-Key: written-9fQ2xLm4Zp}, body: {key: "${SHOP_TOKEN}"}}
-- workflows/w.yaml
steps: [{tool: send}]`, nil).run("w", nil).asks(journal.Approval)
	if got, want := story.res.Requests[0].Context.Command, "POST "+s.URL+"/send?k="; !strings.HasPrefix(got, want) {
		t.Errorf("the request shows %s, want %s", got, want)
	}
	story.answer("approve").fails(journal.FailTool, "HTTP 401 Unauthorized\nwe do not know [masked:")
	s.saw(t, "POST /send?k="+shopToken+` {"key":"`+shopToken+`"}`)
	story.neverStored(shopToken)
	story.neverStored("written-9fQ2xLm4Zp")
}

func TestAMissingVariableStopsARunBeforeItStarts(t *testing.T) {
	story := tellWith(t, nil, convoke.Options{Definitions: files(shopTools), Getenv: func(string) string { return "" }})
	if _, err := story.Runtime.Run(t.Context(), "pay", nil); err == nil || !strings.Contains(err.Error(), "charge cannot be used: it needs the variable SHOP.") {
		t.Errorf("the error is %v", err)
	}
}

func TestAWriteThatMayHaveArrivedIsInDoubtAndIsSentOnce(t *testing.T) {
	for name, answer := range map[string]func(http.ResponseWriter, *http.Request){
		"a timeout":         func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"a lost connection": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"a gateway's error": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"half a reply":      func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "99") },
		"a 302":             func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := openShop(t, func(w http.ResponseWriter, r *http.Request, n int) {
				if n == 1 { // which leaves a connection that could be used again
					fmt.Fprint(w, `{"id": 1}`)
					return
				}
				answer(w, r)
			})
			definitions := shopTools
			if name == "a timeout" {
				definitions = strings.Replace(shopTools, "30s", "2s", 1)
			}
			story := s.tell(t, definitions, nil).run("pay", nil).gives(`{"id": 1}`)
			story.run("pay", nil).asks(journal.InDoubt).answer("done", `{"id": 2}`).gives(`{"id": 2}`)
			s.saw(t, charge5, charge5)
			if first := s.header(1, "Idempotency-Key"); first == "" || first == s.header(2, "Idempotency-Key") {
				t.Errorf("two calls have the key %q", first)
			}
		})
	}
}

func TestAWriteThatSurelyDidNothingIsAPlainError(t *testing.T) {
	elsewhere := openShop(t, replying("{}"))
	s := openShop(t, func(w http.ResponseWriter, r *http.Request, n int) {
		switch n {
		case 1:
			http.Error(w, "card declined", http.StatusPaymentRequired)
		case 2:
			http.Redirect(w, r, "/moved", http.StatusMovedPermanently)
		case 3:
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		}
	})
	story := s.tell(t, shopTools, nil)
	story.run("pay", nil).fails(journal.FailTool, "HTTP 402 Payment Required\ncard declined")
	story.run("pay", nil).fails(journal.FailTool, "HTTP 301 Moved Permanently, to "+s.URL+"/moved")
	story.run("pay", nil).fails(journal.FailTool, "HTTP 307")
	s.Close()
	story.run("pay", nil).fails(journal.FailTool, "the service is unavailable")
	s.saw(t, charge5, charge5, charge5)
	elsewhere.saw(t)
}

func TestAWriteWaitsOutARateLimitAndFollowsItsServiceToTheResult(t *testing.T) {
	s := openShop(t, func(w http.ResponseWriter, r *http.Request, n int) {
		switch n {
		case 1:
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		case 2:
			http.Redirect(w, r, "/charges/", http.StatusTemporaryRedirect)
		case 3:
			http.Redirect(w, r, "/charges/9", http.StatusSeeOther)
		default:
			fmt.Fprint(w, "\ufeff"+`{"id": 9007199254740993}`)
		}
	})
	story := s.tell(t, shopTools, nil).run("pay", nil).is(journal.StatusDone)
	if got := string(story.res.Output); got != `{"id":9007199254740993}` {
		t.Errorf("the output is %s", got)
	}
	s.saw(t, charge5, charge5, strings.Replace(charge5, "charges", "charges/", 1), "GET /charges/9")
}

func TestAnIdempotentWriteIsSentAgainWithItsKey(t *testing.T) {
	s := openShop(t, func(w http.ResponseWriter, _ *http.Request, n int) {
		if n == 1 {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, `{"id": 1}`)
	})
	definitions := strings.NewReplacer("risk: write", "risk: write\n    idempotent: true", "max_attempts: 1", "max_attempts: 2").Replace(shopTools)
	s.tell(t, definitions, nil).run("pay", nil).gives(`{"id": 1}`)
	if s.header(1, "Idempotency-Key") != s.header(2, "Idempotency-Key") {
		t.Error("the second attempt has another key")
	}
}

func TestALostIdempotentWriteStaysInDoubtUntilItsServiceSaysOtherwise(t *testing.T) {
	for _, later := range []int{http.StatusRequestTimeout, http.StatusConflict, http.StatusUnauthorized, http.StatusUnprocessableEntity} {
		s := openShop(t, func(w http.ResponseWriter, _ *http.Request, n int) {
			if n == 1 {
				panic(http.ErrAbortHandler)
			}
			http.Error(w, "A request with this Idempotency-Key is outstanding.", later)
		})
		s.tell(t, strings.Replace(shopTools, "risk: write", "risk: write\n    idempotent: true", 1), nil).run("pay", nil).asks(journal.InDoubt)
	}
}

func TestASagaUndoesARequestWithARequest(t *testing.T) {
	s := openShop(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, `{"id": 41}`)
	})
	s.tell(t, shopTools+`-- workflows/w.yaml
steps: [{saga: [{tool: charge, with: {cents: 5}}, {tool: order, with: {id: x}}]}]`, nil).run("w", nil).fails(journal.FailTool, "404")
	if last := s.got[len(s.got)-1]; s.got[0] != charge5 || last != "DELETE /charges/41" {
		t.Errorf("the shop got %q", s.got)
	}
}

func TestAReplyIsReadInItsOwnEncoding(t *testing.T) {
	for _, c := range []struct{ contentType, body, want string }{
		{"text/plain; charset=ISO-8859-1", "caf\xe9", "café"},
		{"application/zip", "PK\x03\x04\x00\x00\x00\x00", "[8 bytes of application/zip, not shown]"},
		{"text/plain", "", "HTTP 200 OK"},
	} {
		s := openShop(t, func(w http.ResponseWriter, _ *http.Request, _ int) {
			w.Header().Set("Content-Type", c.contentType)
			fmt.Fprint(w, c.body)
		})
		s.tell(t, shopTools, nil).run("look", object{"id": "1"}).gives(encode(object{"text": c.want}))
	}
}

func TestAnAgentIsShownAPictureInAReply(t *testing.T) {
	s := openShop(t, replying(string(scan().Data)))
	m := ct.NewModel(t, ct.Script{"clerk": {ct.Call("order", object{"id": "1"}), ct.Say("Seen.")}})
	s.tell(t, shopTools+"-- agents/clerk.md\n---\ntools: [order]\n---\nLook.", m).run("clerk", "What is it?").is(journal.StatusDone)
	shown(t, m, "clerk", "order")
}

const shopAPI = `-- config.yaml
openapi:
  shop:
    spec: shop.yaml
    url: ${SHOP}v2?api_key=${SHOP_TOKEN}
    headers: {X-Tenant: ours}
    risk: {"create*": write}
-- shop.yaml
openapi: 3.0.3
info: {title: Shop, version: "1"}
paths:
  /orders/{order-id}:
    parameters: [{name: order-id, in: path, required: true, schema: {type: integer}}]
    get:
      operationId: orders/get
      summary: Shows an order.
      parameters:
        - {name: $expand, in: query, explode: false, schema: {type: array, items: {type: string}}}
        - {name: api_key, in: query, required: true, schema: {type: string}}
        - {name: x-tenant, in: header, required: true, schema: {type: string}}
      responses: {"200": {description: It, content: {application/json: {schema: {$ref: "parts/order.yaml"}}}}}
    delete:
      responses: {"204": {description: Gone}}
  /refunds:
    post:
      operationId: createRefund
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {order: {type: integer}, lines: {type: array, items: {type: object}}}}
      responses: {"201": {description: Made}}
-- parts/order.yaml
{type: object, required: [paid], properties: {paid: {type: boolean}, total: {type: integer}}}
`

func TestEachOperationOfADocumentIsATool(t *testing.T) {
	s := openShop(t, replying(`{"total": 7, "undocumented": true}`)) // unlike what the document promises
	s.tell(t, shopAPI+`-- workflows/w.yaml
steps:
  - {id: order, tool: shop__orders_get, with: {order-id: 3, expand: [a, b]}}
  - {tool: shop__createRefund, with: {body: {order: 3, lines: [{cents: "${{ steps.order.total }}"}]}}}
  - {tool: shop__delete_orders_order-id, with: {order-id: 3}}
output: ${{ [steps.order.total, dyn(steps.order).undocumented] }}`, nil).run("w", nil).asks(journal.Approval).answer("approve").gives("[7, true]").neverStored(shopToken)
	key := "api_key=" + shopToken
	s.saw(t, "GET /v2/orders/3?"+key+"&%24expand=a%2Cb", "POST /v2/refunds?"+key+" lines%5B0%5D%5Bcents%5D=7&order=3", "DELETE /v2/orders/3?"+key)
	if got := s.header(1, "X-Tenant"); got != "ours" {
		t.Errorf("the tenant is %q", got)
	}
}

func TestASwaggerListIsSentInItsCollectionFormat(t *testing.T) {
	s := openShop(t, replying(`{}`))
	s.tell(t, `-- config.yaml
openapi: {old: {spec: old.yaml, url: "${SHOP}", risk: {"*": write}}}
-- old.yaml
swagger: "2.0"
info: {title: Old, version: "1"}
paths:
  /pets:
    post:
      operationId: tag
      consumes: [application/x-www-form-urlencoded]
      parameters:
        - {name: ids, in: query, type: array, items: {type: integer}}
        - {name: kind, in: query, type: array, items: {type: string}, collectionFormat: multi}
        - {name: tags, in: formData, type: array, items: {type: string}, collectionFormat: pipes}
      responses: {"200": {description: Done}}
-- workflows/w.yaml
steps: [{tool: old__tag, with: {ids: [1, 2], kind: [a, b], body: {tags: [c, d]}}}]`, nil).run("w", nil).is(journal.StatusDone)
	s.saw(t, "POST /pets?ids=1%2C2&kind=a&kind=b tags=c%7Cd")
}

func TestAListOrAnObjectInOneParameterIsReadBackAsItWasGiven(t *testing.T) {
	s := openShop(t, replying(`{}`))
	story := s.tell(t, `-- config.yaml
openapi: {shop: {spec: shop.yaml, url: "${SHOP}"}}
-- shop.yaml
openapi: 3.0.3
info: {title: Shop, version: "1"}
paths:
  /pets:
    get:
      operationId: find
      parameters:
        - {name: tags, in: query, explode: false, schema: {type: array, items: {type: string}}}
        - {name: color, in: query, explode: false, schema: {type: object, properties: {R: {type: integer}, G: {type: integer}}}}
      responses: {"200": {description: Done}}
-- workflows/w.yaml
input: {tags: [string]}
steps: [{tool: shop__find, with: {tags: "${{ input.tags }}", color: {R: 100, G: 200}}}]`, nil)
	story.run("w", object{"tags": []string{"a", "b"}}).is(journal.StatusDone)
	story.run("w", object{"tags": []string{"a,b"}}).fails(journal.FailTool, "would read it as several")
	s.saw(t, "GET /pets?tags=a%2Cb&color=G%2C200%2CR%2C100")
}

func TestAnAgentIsOfferedTheOperationsThatItLists(t *testing.T) {
	s := openShop(t, replying(`{"paid": true}`))
	var offered []string
	m := thinks(func(r *model.Request) model.Reply {
		if turn(r) > 1 {
			return says(newest(r))
		}
		for _, t := range r.Tools {
			if strings.HasPrefix(t.Name, "shop") {
				offered = append(offered, t.Name+": "+t.Description)
			}
		}
		return uses("shop__orders_get", `{"order-id": 3}`)
	})
	story := s.tell(t, shopAPI+"-- agents/clerk.md\n---\ntools: [shop__orders*]\n---\nLook.", m).run("clerk", "Is 3 paid?").is(journal.StatusDone)
	if want := []string{"shop__orders_get: Shows an order.\nGET /orders/{order-id}"}; !slices.Equal(offered, want) || !strings.Contains(string(story.res.Output), "paid") {
		t.Errorf("the agent had %q, and said %s", offered, story.res.Output)
	}
}

func TestASecretInAnArgumentIsNotShownInTheURLOfAnError(t *testing.T) {
	s := openShop(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		http.Error(w, "nothing at "+r.RequestURI, http.StatusNotFound)
	})
	story := s.tell(t, shopTools+`-- workflows/login.yaml
input: {password: string}
steps: [{tool: order, with: {id: "7", q: "${{ input.password }}"}}]`, nil)
	story.run("login", object{"password": "Xk9#mQ2 vL7p!aZ4"}).fails(journal.FailTool, "404").neverStored("vL7p")
	const sent = "GET /v1/my%20orders/7.json?q=Xk9%23mQ2%20vL7p%21aZ4&fixed=a%26b"
	s.saw(t, sent, sent) // a read is tried again
}
