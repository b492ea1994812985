package server

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/convoke/convoke/internal/text"
)

// ServeMCP offers the workflows to the one client on in and out, until it
// leaves or ctx ends. A run stops with its call, and can be resumed.
func (s *Server) ServeMCP(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.stdio = true
	client := caller{name: "mcp-" + rand.Text(), scopes: []string{scopeRead, scopeRun}}
	tools, err := mcpTools{s, client}.server(ctx)
	if err != nil {
		return err
	}
	wait := s.queue.start(ctx, ctx)
	// The library waits for the calls under way, even when nobody is left to hear of them.
	defer context.AfterFunc(ctx, func() { close(s.closing) })()
	streams := &stdio{Writer: out, in: bufio.NewReader(in), onEnd: stop}
	err = tools.Run(ctx, &mcp.IOTransport{Reader: streams, Writer: streams})
	left := ctx.Err() != nil
	stop()
	wait()
	if left {
		return nil
	}
	return err
}

// A stdio is the process's own streams, which are not ours to close. It gives the
// library only lines that are messages, since any other would end the session.
type stdio struct {
	io.Writer
	in    *bufio.Reader
	onEnd func()
	// unread is the rest of the message that is being read.
	unread bytes.Buffer
}

func (*stdio) Close() error { return nil }

func (s *stdio) Read(p []byte) (int, error) {
	for s.unread.Len() == 0 {
		line, err := s.in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			s.onEnd()
		}
		if err != nil {
			return 0, err
		}
		s.take(bytes.TrimSpace(bytes.TrimPrefix(line, []byte(text.BOM))))
	}
	return s.unread.Read(p)
}

// take passes a line on, or answers that it is no message.
func (s *stdio) take(line []byte) {
	const refusal = `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}` + "\n"
	switch _, err := jsonrpc.DecodeMessage(line); {
	case len(line) == 0:
	case !json.Valid(line):
		fmt.Fprintf(s, refusal, jsonrpc.CodeParseError, "a line must hold one JSON value")
	case err != nil: // a batch too, which MCP has dropped
		fmt.Fprintf(s, refusal, jsonrpc.CodeInvalidRequest, "that is no JSON-RPC message")
	default:
		s.unread.Write(append(line, '\n'))
	}
}
