package a2a

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
)

// maxReply is the size in bytes of the largest card or reply.
const maxReply = 8 << 20

// A remote is an agent whose card has been read.
type remote struct {
	name, tenant string
	takesData    bool
	// streams says that the parts of its artifacts may be chunks of one text.
	streams bool
	rpc     a2aclient.Transport
}

// A card is as much of an agent card as a call needs.
type card struct {
	Interfaces   []a2a.AgentInterface `json:"supportedInterfaces"`
	InputModes   []string             `json:"defaultInputModes"`
	Capabilities struct {
		Streaming bool `json:"streaming"`
	} `json:"capabilities"`
}

func connect(ctx context.Context, name, address, token string) (*remote, error) {
	at, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	if !strings.HasSuffix(at.Path, ".json") {
		at = at.JoinPath(".well-known", "agent-card.json")
	}
	// The client follows at most ten redirects, and the transport checks each.
	client := &http.Client{Transport: originTransport{origin(at), name, token}}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, at.String(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var c card
	if err := json.NewDecoder(resp.Body).Decode(&c); err != nil {
		return nil, fmt.Errorf("%s is no agent card: %w", at.Redacted(), err)
	}
	for _, i := range c.Interfaces {
		if major, _, _ := strings.Cut(string(i.ProtocolVersion), "."); major == "1" && i.ProtocolBinding == a2a.TransportProtocolJSONRPC {
			return &remote{
				name:      name,
				tenant:    i.Tenant,
				takesData: slices.Contains(c.InputModes, "application/json"),
				streams:   c.Capabilities.Streaming,
				rpc:       a2aclient.NewJSONRPCTransport(i.URL, client),
			}, nil
		}
	}
	return nil, fmt.Errorf("%s offers no JSONRPC interface in version 1 of A2A", at.Redacted())
}

// A refusal is a request that was never sent, or was turned down unread.
type refusal struct{ error }

// An originTransport keeps requests at the origin that the user named, wherever a card or
// a redirect points, and bounds the replies.
type originTransport struct{ origin, agent, token string }

func (f originTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if to := origin(req.URL); to != f.origin {
		return nil, refusal{fmt.Errorf("the agent at %s points to %s: if you trust that, make it the agent's url", f.origin, to)}
	}
	req = req.Clone(req.Context())
	req.Header.Set("A2A-Version", string(a2a.Version))
	if f.token != "" {
		req.Header.Set("Authorization", "Bearer "+f.token)
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return nil, refusal{err}
	} else if err != nil {
		return nil, err
	}
	if resp.StatusCode < http.StatusBadRequest {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxReply)
		return resp, nil
	}
	resp.Body.Close()
	err = fmt.Errorf("HTTP %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	switch {
	case resp.StatusCode == http.StatusUnauthorized:
		err = refusal{fmt.Errorf("%w: put the agent's token in %s", err, TokenEnv(f.agent))}
	case resp.StatusCode < http.StatusInternalServerError:
		err = refusal{err}
	}
	return nil, err
}

func origin(u *url.URL) string {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}
