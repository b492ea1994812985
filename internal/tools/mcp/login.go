package mcp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/tools"
)

// Login has a person authorize Convoke at a remote server, and saves the result
// for later runs. show is given the page that they must open. Login waits until
// their browser comes back, and returns how many tools the server then lists.
func Login(ctx context.Context, config spec.Server, stateDir string, getenv func(string) string, show func(page string)) (int, error) {
	config, err := forLogin(config, getenv)
	if err != nil {
		return 0, err
	}
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", config.OAuth.Port))
	if err != nil {
		return 0, fmt.Errorf("cannot wait for the browser: %w", err)
	}
	back := &callback{show: show, results: make(chan url.Values, 1)}
	web := &http.Server{Handler: back, ReadHeaderTimeout: 10 * time.Second}
	var serving sync.WaitGroup
	serving.Go(func() { _ = web.Serve(ln) }) // if it fails, nobody comes back, and the person gives up
	defer serving.Wait()
	defer web.Close()

	var saved atomic.Bool
	settings := loginSettings(config.OAuth, fmt.Sprintf("http://localhost:%d/callback", ln.Addr().(*net.TCPAddr).Port))
	settings.AuthorizationCodeFetcher = back.await
	settings.NewTokenSource = func(_ context.Context, c *oauth2.Config, t *oauth2.Token) (oauth2.TokenSource, error) {
		saved.Store(true)
		return oauth2.StaticTokenSource(t), login{*c, t}.save(loginFile(stateDir, config))
	}
	handler, err := auth.NewAuthorizationCodeHandler(settings)
	if err != nil {
		return 0, err
	}
	conn := &conn{}
	defer conn.close(0)
	if err := conn.openSession(ctx, overHTTP(config, &askOnce{OAuthHandler: handler})); err != nil {
		return 0, err
	}
	if !saved.Load() {
		// Some servers list their tools for anyone, and want a token only for calls.
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, config.URL, nil)
		if err == nil {
			err = handler.Authorize(ctx, req, &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody})
		}
		if err != nil {
			return 0, fmt.Errorf("it lists its tools without a login, and none could be made: %w", err)
		}
	}
	return len(conn.tools), nil
}

// Logout deletes what [Login] has saved, if anything.
func Logout(config spec.Server, stateDir string, getenv func(string) string) error {
	variables := tools.Variables{Getenv: getenv}
	config.URL = variables.Expand(config.URL)
	if err := os.Remove(loginFile(stateDir, config)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return variables.Err
}

func forLogin(config spec.Server, getenv func(string) string) (spec.Server, error) {
	variables := tools.Variables{Getenv: getenv}
	config = expand(config, &variables)
	switch {
	case config.Command != "":
		return config, errors.New("it is a program, and only a server with a url has a login")
	case hasAuthorization(config):
		return config, errors.New("its settings have an Authorization header, which is sent in place of a login")
	case config.OAuth.Grant == spec.ClientCredentials:
		return config, errors.New("it has grant: client_credentials, which needs no login")
	}
	return config, variables.Err
}

func loginSettings(o spec.OAuth, redirect string) *auth.AuthorizationCodeHandlerConfig {
	settings := &auth.AuthorizationCodeHandlerConfig{
		PreregisteredClient: credentials(o),
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName:              "Convoke",
			RedirectURIs:            []string{redirect},
			GrantTypes:              []string{"authorization_code", "refresh_token"},
			ResponseTypes:           []string{"code"},
			TokenEndpointAuthMethod: "none",
		}},
		RequestRefreshToken:   true,
		AcceptUnadvertisedIss: true, // it must still be the right one
		Client:                &http.Client{Timeout: authTimeout},
	}
	if o.Scopes != nil {
		settings.ScopeFilter = func([]string) []string { return o.Scopes }
	}
	return settings
}

// askOnce keeps the SDK from asking again, with its next way to open a session,
// once a person has said no.
type askOnce struct {
	auth.OAuthHandler
	failed error
}

func (a *askOnce) Authorize(ctx context.Context, req *http.Request, resp *http.Response) error {
	if a.failed != nil {
		resp.Body.Close()
		return a.failed
	}
	a.failed = a.OAuthHandler.Authorize(ctx, req, resp)
	return a.failed
}

// A callback is the page to which the authorization server sends the browser back.
type callback struct {
	show    func(page string)
	state   atomic.Value // of the attempt that is awaited
	results chan url.Values
}

func (c *callback) await(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
	page, err := url.Parse(args.URL)
	if err != nil {
		return nil, err
	}
	c.state.Store(page.Query().Get("state"))
	c.show(args.URL)
	select {
	case q := <-c.results:
		if q.Has("error") {
			return nil, fmt.Errorf("the login was refused: %s %s", q.Get("error"), q.Get("error_description"))
		}
		return &auth.AuthorizationResult{Code: q.Get("code"), State: q.Get("state"), Iss: q.Get("iss")}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/callback" || c.state.Load() != r.URL.Query().Get("state") {
		http.NotFound(w, r)
		return
	}
	const page = "You can close this page, and go back to Convoke.\n"
	w.Header().Set("Content-Length", fmt.Sprint(len(page)))
	fmt.Fprint(w, page)
	_ = http.NewResponseController(w).Flush() // before the login ends, and this server with it
	select {
	case c.results <- r.URL.Query():
	default: // the page was loaded twice
	}
}
