package mcp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/tools/mcp"
)

// A guarded server is an MCP server with its own authorization server. Each
// refresh token works once, as OAuth 2.1 has it for public clients.
type guarded struct {
	*httptest.Server
	mu                         sync.Mutex
	access, refresh, challenge string
	issued, lifetime           int
	denies                     bool
	scope                      string
	// forbidden counts the calls of a tool that answers 403.
	forbidden int
	// open lets anyone list the tools.
	open bool
}

func newGuarded(t *testing.T) *guarded {
	g := &guarded{lifetime: 3600}
	server := newServer()
	server.AddTool(&sdk.Tool{Name: "whoami", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: r.Extra.Header.Get("Authorization")}}}, nil
	})
	server.AddTool(&sdk.Tool{Name: "blame", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return nil, fmt.Errorf("rejected %s", r.Extra.Header.Get("Authorization"))
	})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
	mux := http.NewServeMux()
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		valid := g.open || g.access != "" && r.Header.Get("Authorization") == "Bearer "+g.access
		g.mu.Unlock()
		if !valid {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+g.URL+`/resource"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte("top secret")) {
			g.change(func() { g.forbidden++ })
			w.WriteHeader(http.StatusForbidden)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		handler.ServeHTTP(w, r)
	})
	serveJSON := func(pattern string, status int, text string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			fmt.Fprint(w, strings.ReplaceAll(text, "URL", g.URL))
		})
	}
	serveJSON("/.well-known/oauth-protected-resource/mcp", http.StatusOK, `{"resource": "URL/mcp", "authorization_servers": ["URL"]}`)
	serveJSON("/resource", http.StatusOK, `{"resource": "URL/mcp", "authorization_servers": ["URL"]}`)
	serveJSON("/.well-known/oauth-authorization-server", http.StatusOK, `{"issuer": "URL", "authorization_endpoint": "URL/authorize", "token_endpoint": "URL/token",
		"registration_endpoint": "URL/register", "code_challenge_methods_supported": ["S256"], "token_endpoint_auth_methods_supported": ["client_secret_post"]}`)
	serveJSON("/register", http.StatusCreated, `{"client_id": "registered", "token_endpoint_auth_method": "none"}`)
	mux.HandleFunc("/authorize", g.authorize)
	mux.HandleFunc("/token", g.token)
	g.Server = httptest.NewServer(mux)
	t.Cleanup(g.Close)
	return g
}

func (g *guarded) authorize(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.challenge = r.FormValue("code_challenge")
	back := url.Values{"state": {r.FormValue("state")}, "code": {"the-code"}}
	if g.denies {
		back.Set("error", "access_denied")
	}
	http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+back.Encode(), http.StatusFound)
}

func (g *guarded) token(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	granted := map[string]bool{
		"authorization_code": r.FormValue("code") == "the-code" && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == g.challenge,
		"refresh_token":      r.FormValue("refresh_token") == g.refresh,
		"client_credentials": r.FormValue("client_secret") == "our-secret",
	}
	if !granted[r.FormValue("grant_type")] {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error": "invalid_grant"}`)
		return
	}
	g.scope = r.FormValue("scope")
	g.issued++
	g.access = fmt.Sprint("access-token-", g.issued)
	g.refresh = fmt.Sprint("refresh-token-", g.issued)
	fmt.Fprintf(w, `{"access_token": %q, "refresh_token": %q, "token_type": "Bearer", "expires_in": %d}`, g.access, g.refresh, g.lifetime)
}

func (g *guarded) change(f func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f()
}

func (g *guarded) config() spec.Server { return spec.Server{URL: g.URL + "/mcp"} }

// login logs in, with a client that follows redirects as the person's browser.
func (g *guarded) login(t *testing.T, state string) error {
	_, err := mcp.Login(t.Context(), g.config(), state, os.Getenv, func(page string) {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, page, nil)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Error(err)
			return
		}
		resp.Body.Close()
	})
	return err
}

func wantLogin(t *testing.T, config spec.Server, state string) {
	t.Helper()
	c := mcp.NewClient(map[string]spec.Server{"s": config}, plain(t).Sandbox, mcp.Options{StateDir: state})
	defer c.Close()
	if _, err := c.Tools(t.Context(), "s", nil); err == nil || !strings.Contains(err.Error(), "convoke login s") {
		t.Errorf("the error is %v", err)
	}
}

func TestALoginServesLaterRunsUntilItIsForgotten(t *testing.T) {
	g, state := newGuarded(t), t.TempDir()
	wantLogin(t, g.config(), state)
	if err := g.login(t, state); err != nil {
		t.Fatal(err)
	}
	if got := connect(t, plain(t), g.config(), mcp.Options{StateDir: state}, nil).must("whoami", "{}"); got != "Bearer [access token]" {
		t.Errorf("the server's echo reads %q", got)
	}
	saved, _ := filepath.Glob(filepath.Join(state, "logins", "*.json"))
	if info, err := os.Stat(saved[0]); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the login is saved as %v, %v", info, err)
	}
	wantLogin(t, newGuarded(t).config(), state)
	if err := mcp.Logout(g.config(), state, os.Getenv); err != nil {
		t.Fatal(err)
	}
	wantLogin(t, g.config(), state)
}

func TestRunsSideBySideRenewATokenOnce(t *testing.T) {
	g, state := newGuarded(t), t.TempDir()
	g.lifetime = 1 // which counts as over at once
	if err := g.login(t, state); err != nil {
		t.Fatal(err)
	}
	g.change(func() { g.lifetime = 3600 })
	var runs []*rig
	for range 4 {
		runs = append(runs, connect(t, plain(t), g.config(), mcp.Options{StateDir: state}, nil))
	}
	g.change(func() { g.access = "" }) // it is revoked before its time
	var calls sync.WaitGroup
	for _, r := range runs {
		calls.Go(func() {
			if _, err := r.call(t.Context(), "search", "{}"); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	g.change(func() {
		if g.issued != 3 {
			t.Errorf("%d tokens were issued, want one for the login, the expiry and the revocation", g.issued)
		}
		g.access = ""
		g.refresh = ""
	})
	wantLogin(t, g.config(), state)
}

func TestALoginThatIsDeniedSaysSo(t *testing.T) {
	g := newGuarded(t)
	g.denies = true
	if err := g.login(t, t.TempDir()); err == nil || !strings.Contains(err.Error(), "access_denied") {
		t.Errorf("the error is %v", err)
	}
}

func TestClientCredentialsNeedNoPerson(t *testing.T) {
	g, m := newGuarded(t), plain(t)
	m.Env["SECRET"] = "our-secret"
	config := g.config()
	config.OAuth = spec.OAuth{Grant: spec.ClientCredentials, ClientID: "us", ClientSecret: "${SECRET}", Scopes: []string{"read"}}
	r := connect(t, m, config, mcp.Options{}, nil)
	g.change(func() { g.access = "" })
	if got := r.must("search", "{}"); got != "search" {
		t.Errorf("the result is %q", got)
	}
	_, err := r.call(t.Context(), "whoami", `{"about": "top secret"}`)
	g.change(func() {
		if err == nil || g.forbidden != 1 || g.scope != "read" {
			t.Errorf("a forbidden call was sent %d times, with the scope %q, and gave %v", g.forbidden, g.scope, err)
		}
	})
}

func TestAServerThatListsItsToolsForAnyoneHasALoginWhoseTokenNoErrorShows(t *testing.T) {
	g, state := newGuarded(t), t.TempDir()
	g.open = true
	if err := g.login(t, state); err != nil {
		t.Fatal(err)
	}
	_, err := connect(t, plain(t), g.config(), mcp.Options{StateDir: state}, nil).call(t.Context(), "blame", "{}")
	if err == nil || !strings.Contains(err.Error(), "rejected Bearer [access token]") {
		t.Errorf("the error is %v", err)
	}
}
