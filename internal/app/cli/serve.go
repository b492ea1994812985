package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/fleet"
	"github.com/convoke/convoke/internal/app/server"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

// The defaults for how many runs a server drives at once, and how many may wait.
const serveRunning, serveQueued = 32, 1000

// A serveCall is one call of convoke serve.
type serveCall struct {
	*app
	options                      server.Options
	listen, cert, key, tokenFile string
	drain                        time.Duration
}

func (a *app) serveCommand() *cobra.Command {
	s := &serveCall{app: a}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the console, the HTTP API, MCP and A2A",
		Long: `Serve the console, the HTTP API, MCP and A2A for this project.

Every caller needs a token: CONVOKE_TOKEN, or one from the --tokens file.
With neither, a token is made and printed in a link to the console.
With TEMPORAL_ADDRESS and a Postgres store, workers drive the runs.`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context()) },
	}
	f := cmd.Flags()
	f.StringVar(&s.listen, "listen", "127.0.0.1:7600", "listen on `ADDR`")
	f.StringVar(&s.cert, "tls-cert", "", "serve HTTPS with the certificate in `FILE`")
	f.StringVar(&s.key, "tls-key", "", "the certificate's key, in `FILE`")
	f.StringVar(&s.tokenFile, "tokens", "", "accept the tokens in `FILE`, each on a line as NAME SCOPES TOKEN")
	f.StringSliceVar(&s.options.Hosts, "allow-host", nil, "answer to the host `NAME` too")
	f.IntVar(&s.options.MaxRunning, "max-running", serveRunning, "drive at most `N` runs at once")
	f.IntVar(&s.options.MaxQueued, "max-queued", serveQueued, "refuse new runs while `N` wait for their turn")
	f.DurationVar(&s.drain, "drain", 20*time.Second, "on SIGTERM, give the runs under way this long")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func (s *serveCall) run(ctx context.Context) error {
	if s.options.MaxRunning < 1 || s.options.MaxQueued < 1 {
		return refusef("--max-running and --max-queued must be at least 1")
	}
	made, err := s.readTokens(ctx)
	if err != nil {
		return &engine.RefusedError{Err: err}
	}
	s.options.Log = s.logger()
	s.options.Version = buildVersion()
	ln, link, err := s.open(ctx)
	if err != nil {
		return &engine.RefusedError{Err: err}
	}
	defer ln.Close()

	getenv := s.getenv
	s.getenv = func(name string) string {
		if name == "CONVOKE_CONSOLE_URL" { // alerts link to this server, unless people know it by another address
			return cmp.Or(getenv(name), link)
		}
		return getenv(name)
	}
	var srv *server.Server // set before any run is driven
	toServer := listener{
		event: func(run string, e journal.Event) { srv.Watch(run, e) },
		text:  func(run string, p engine.Piece) { srv.OnText(run, p) },
		log:   s.logger(),
	}
	return s.withListener(ctx, toServer, func(rt *engine.Runtime) error {
		s.options.Runtime = rt
		leave, err := s.chooseDispatcher(ctx, rt)
		if err != nil {
			return err
		}
		defer leave()
		srv = server.New(s.options)
		s.options.Log.Info("serving", "url", link, "project", rt.Project().Dir(), "fleet", s.options.Dispatcher != nil)
		signIn := link
		if made != "" {
			signIn += "?token=" + made
		}
		fmt.Fprintln(s.stdout, "Convoke is at", signIn)

		abort, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(s.drain, cancel) })()
		return srv.Serve(ctx, abort, ln)
	})
}

// readTokens returns the token that it made, if it was given none.
func (s *serveCall) readTokens(ctx context.Context) (made string, err error) {
	token := strings.TrimSpace(s.getenv("CONVOKE_TOKEN"))
	if token == "" && s.tokenFile == "" {
		made = rand.Text()
	}
	token = cmp.Or(token, made)
	if token != "" {
		if err := s.options.Tokens.Add("admin", token); err != nil {
			return "", fmt.Errorf("CONVOKE_TOKEN: %w", err)
		}
	}
	if s.tokenFile == "" {
		return made, nil
	}
	text, err := s.readFile(ctx, s.tokenFile, 1<<20)
	if err != nil {
		return "", fmt.Errorf("--tokens: %w", err)
	}
	return "", s.options.Tokens.Parse(s.tokenFile, text)
}

// open listens, and returns the address at which a browser finds the server.
func (s *serveCall) open(ctx context.Context) (ln net.Listener, link string, err error) {
	scheme := "http"
	secure := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
	if s.cert != "" {
		cert, certErr := s.readFile(ctx, s.cert, 1<<20)
		key, keyErr := s.readFile(ctx, s.key, 1<<20)
		pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
		err = cmp.Or(certErr, keyErr, err)
		if err != nil {
			return nil, "", fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		scheme = "https"
		secure.Certificates = []tls.Certificate{pair}
		s.options.Hosts = append(s.options.Hosts, pair.Leaf.DNSNames...)
	}
	host, _, err := net.SplitHostPort(s.listen)
	if err != nil {
		return nil, "", fmt.Errorf("--listen takes HOST:PORT, such as 127.0.0.1:7600: %w", err)
	}
	ln, err = new(net.ListenConfig).Listen(ctx, "tcp", s.listen)
	if err != nil {
		return nil, "", fmt.Errorf("%w\n  Choose another address with --listen", err)
	}
	at := ln.Addr().(*net.TCPAddr)
	if weak := s.options.Tokens.Weak(); len(weak) > 0 && !at.IP.IsLoopback() {
		ln.Close()
		return nil, "", fmt.Errorf("the token of %s is too short for a network: use at least %d random characters", strings.Join(weak, ", "), server.MinToken)
	}
	if s.cert != "" {
		ln = tls.NewListener(ln, secure)
	} else if !at.IP.IsLoopback() {
		s.options.Log.Warn("tokens cross the network in the clear, unless a proxy adds TLS: see --tls-cert")
	}
	if at.IP.IsUnspecified() {
		host = "localhost"
	}
	s.options.Hosts = append(s.options.Hosts, host)
	return ln, scheme + "://" + net.JoinHostPort(host, strconv.Itoa(at.Port)) + "/", nil
}

// chooseDispatcher joins the fleet if there is one. Otherwise the server drives the runs itself.
func (s *serveCall) chooseDispatcher(ctx context.Context, rt *engine.Runtime) (leave func(), err error) {
	address := strings.TrimSpace(s.getenv("TEMPORAL_ADDRESS"))
	store := s.getenv("CONVOKE_STORE")
	if address == "" || !strings.Contains(store, "://") {
		if address != "" {
			s.options.Log.Warn("TEMPORAL_ADDRESS has no effect unless CONVOKE_STORE is a Postgres URL")
		}
		return func() {}, server.ImportBacklog(ctx, rt, store)
	}
	d, err := fleet.NewDispatcher(ctx, rt, address, s.options.Log)
	if err != nil {
		return nil, err
	}
	s.options.Dispatcher = d
	ctx, stop := context.WithCancel(ctx)
	var reconciling sync.WaitGroup
	reconciling.Go(func() { d.Run(ctx) })
	return func() {
		stop()
		reconciling.Wait()
		d.Close()
	}, nil
}
