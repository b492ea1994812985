package cli

import (
	"io"
	"regexp"
	"testing"
)

func TestAnMCPClientThatStopsReadingLetsAnOutsideWriteFinish(t *testing.T) {
	s := newShop(t)
	cmd := s.convoke("mcp")
	input, err := cmd.StdinPipe()
	s.must(err)
	output, err := cmd.StdoutPipe()
	s.must(err)
	say := func(fields string) {
		_, err := io.WriteString(input, `{"jsonrpc":"2.0",`+fields+"}\n")
		s.must(err)
	}
	s.must(cmd.Start())
	say(`"id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`)
	say(`"method":"notifications/initialized"`)
	say(`"id":2,"method":"tools/call","params":{"name":"sell","arguments":{}}`)
	s.awaitPayment()
	s.must(output.Close())
	say("cut short") // it is no message, so the reply meets the closed pipe before any more is read
	s.must(input.Close())
	s.send("release")
	_ = cmd.Wait() // once the run is released, the closed pipe may end the command
	runs, err := s.convoke("runs").Output()
	s.must(err)
	s.paidOnce(regexp.MustCompile(`m-\S+`).FindString(string(runs)))
}
