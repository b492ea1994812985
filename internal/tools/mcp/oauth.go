package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/auth/extauth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/workspace"
)

// authTimeout bounds each request to an authorization server.
const authTimeout = 30 * time.Second

// authorizer returns what gives a run's requests their token, or nil for a server
// whose settings hold one. It never involves a person: that is for [Login].
func authorizer(stateDir, server string, config spec.Server) (auth.OAuthHandler, error) {
	switch {
	case hasAuthorization(config):
		return nil, nil
	case config.OAuth.Grant == spec.ClientCredentials:
		h, err := extauth.NewClientCredentialsHandler(&extauth.ClientCredentialsHandlerConfig{
			Credentials: credentials(config.OAuth),
			HTTPClient:  &http.Client{Timeout: authTimeout},
		})
		return &ownAccount{handler: h, scopes: config.OAuth.Scopes}, err
	}
	return &savedLogin{server: server, file: loginFile(stateDir, config)}, nil
}

func hasAuthorization(config spec.Server) bool {
	for name := range config.Headers {
		if strings.EqualFold(name, "Authorization") {
			return true
		}
	}
	return false
}

// credentials returns nil for a client that has yet to be registered.
func credentials(o spec.OAuth) *oauthex.ClientCredentials {
	if o.ClientID == "" {
		return nil
	}
	c := &oauthex.ClientCredentials{ClientID: o.ClientID}
	if o.ClientSecret != "" {
		c.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: o.ClientSecret}
	}
	return c
}

// An ownAccount is the SDK's handler of client credentials, made safe for calls
// side by side, and for use after the call that first needed a token.
type ownAccount struct {
	mu      sync.Mutex
	handler *extauth.ClientCredentialsHandler
	scopes  []string
}

func (a *ownAccount) TokenSource(ctx context.Context) (oauth2.TokenSource, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.handler.TokenSource(ctx)
}

func (a *ownAccount) Authorize(_ context.Context, req *http.Request, resp *http.Response) error {
	if resp.StatusCode != http.StatusUnauthorized { // a 403 may come from a tool that ran, and the SDK would call it again
		resp.Body.Close()
		return fmt.Errorf("it answered %s", resp.Status)
	}
	if len(a.scopes) > 0 { // the SDK has no setting for them, and asks for those of the first challenge
		const header = "Www-Authenticate"
		ours := fmt.Sprintf("Bearer scope=%q", strings.Join(a.scopes, " "))
		resp.Header[header] = append([]string{ours}, resp.Header[header]...)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.handler.Authorize(context.Background(), req, resp) //nolint:contextcheck // the handler keeps it for later tokens
}

// A login is what a person's consent has given Convoke, and all that it takes to renew that.
type login struct {
	Config oauth2.Config `json:"config"`
	Token  *oauth2.Token `json:"token"`
}

// loginFile names the file by the server's URL, so no other server can get its token.
func loginFile(stateDir string, config spec.Server) string {
	return filepath.Join(stateDir, "logins", fmt.Sprintf("%x.json", sha256.Sum256([]byte(config.URL))))
}

// readLogin returns a login without a token if there is none.
func readLogin(file string) (l login, _ error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &l)
	}
	return l, err
}

// save replaces the file in one step, so that a reader never finds half of it.
func (l login) save(file string) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return workspace.WriteAtomic(file, data)
}

// A savedLogin authorizes requests with what [Login] has saved. It reads the file
// for each, since any process may renew the token.
type savedLogin struct{ server, file string }

func (s *savedLogin) TokenSource(ctx context.Context) (oauth2.TokenSource, error) {
	l, err := readLogin(s.file)
	if err == nil && l.Token != nil && !l.Token.Valid() {
		l, err = s.renew(ctx, l.Token.AccessToken)
	}
	if err != nil {
		return nil, s.needsLogin(err)
	}
	if l.Token == nil {
		return nil, nil // the server may need none
	}
	return oauth2.StaticTokenSource(l.Token), nil
}

// Authorize renews a token that the server has refused before its time.
func (s *savedLogin) Authorize(ctx context.Context, req *http.Request, resp *http.Response) error {
	resp.Body.Close()
	answer := fmt.Errorf("it answered %s", resp.Status)
	refused, hadToken := strings.CutPrefix(req.Header.Get("Authorization"), "Bearer ")
	if !hadToken || resp.StatusCode != http.StatusUnauthorized {
		return s.needsLogin(answer)
	}
	if _, err := s.renew(ctx, refused); err != nil {
		return s.needsLogin(fmt.Errorf("%w, and %w", answer, err))
	}
	return nil
}

func (s *savedLogin) needsLogin(cause error) error {
	return fmt.Errorf("%w\n  Run `convoke login %s`, or give the server a key under headers", cause, s.server)
}

// renew replaces a stale access token, unless another process just has. It holds a
// lock, as a server may end the whole login if one refresh token is used twice.
func (s *savedLogin) renew(ctx context.Context, stale string) (login, error) {
	// A token that was issued must be saved, even if its call has been cancelled.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), authTimeout)
	defer cancel()
	lock := flock.New(s.file + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return login{}, err
	}
	l, err := readLogin(s.file)
	switch {
	case err != nil:
		return l, err
	case l.Token != nil && l.Token.AccessToken != stale:
		return l, nil
	case l.Token == nil || l.Token.RefreshToken == "":
		return l, errors.New("the login has expired")
	}
	l.Token, err = l.Config.TokenSource(ctx, &oauth2.Token{RefreshToken: l.Token.RefreshToken}).Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its text may quote the token
		return l, fmt.Errorf("the login could not be renewed: %s %s", refusal.Response.Status, refusal.ErrorCode)
	} else if err != nil {
		return l, fmt.Errorf("the login could not be renewed: %w", err)
	}
	return l, l.save(s.file)
}
