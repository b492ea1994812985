package wire

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/model"
)

func (s *Server) transportError(err error) *model.Error {
	_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	op, _ := errors.AsType[*net.OpError](err)
	var e *model.Error
	switch {
	case certificate || plain:
		e = s.fail(model.Rejected, "has no secure connection: %v. Check the provider's url", err)
	case op != nil && (op.Op == "dial" || op.Op == "proxyconnect"):
		e = s.fail(model.Unavailable, "cannot be reached: %v. Check the provider's url, and that its server runs", op.Err)
	default:
		return s.fail(model.Unavailable, "did not answer: %v", err)
	}
	e.Unbilled = true
	return e
}

func (s *Server) statusError(res *http.Response, body string) *model.Error {
	status := res.StatusCode
	if status/100 == 3 {
		address, _, _ := strings.Cut(res.Header.Get("Location"), "?") // a query may hold a key
		e := s.fail(model.Rejected, "redirects to %s. If you trust that address, make it the provider's url", excerpt(address))
		e.Unbilled = true
		return e
	}
	doc := gjson.Parse(body)
	if doc.IsArray() { // Gemini
		doc = doc.Get("0")
	}
	message := cmp.Or(messageOf(doc), body) + passedOn(doc.Get("error"))
	class := classify(status, body)
	e := s.fail(class, "answered %d: %s%s", status, excerpt(cmp.Or(message, http.StatusText(status))), s.advice(class, message))
	e.RetryAfter = retryAfter(res.Header, doc, time.Now())
	// A gateway that gave up waiting cannot say what the model went on to do.
	e.Unbilled = status != http.StatusGatewayTimeout && status != 524
	return e
}

// messageOf returns the words of an error, wherever servers put them.
func messageOf(doc gjson.Result) string {
	return cmp.Or(doc.Get("error.message").Str, doc.Get("error").Str, doc.Get("message").Str, doc.Get("Message").Str, doc.Get("detail").Str)
}

// passedOn returns the error of the provider behind OpenRouter, whose own message only says that there is one.
func passedOn(detail gjson.Result) string {
	raw := detail.Get("metadata.raw").String()
	if raw == "" {
		return ""
	}
	return ": " + cmp.Or(messageOf(gjson.Parse(raw)), raw)
}

// eventError reports an error object that arrived inside a stream.
func (s *Server) eventError(detail gjson.Result, began bool) *model.Error {
	status := int(detail.Get("code").Int())
	if status < 400 {
		status = impliedStatus(detail.Get("type").Str + " " + detail.Get("code").Str)
	}
	class := classify(status, detail.Raw)
	message := cmp.Or(detail.Get("message").Str, detail.String()) + passedOn(detail)
	e := s.fail(class, "failed in mid-reply: %s%s", excerpt(message), s.advice(class, message))
	e.Unbilled = !began && class != model.Unavailable
	return e
}

// impliedStatus knows the codes of Anthropic and OpenAI, and Bedrock's exceptions.
func impliedStatus(code string) int {
	switch {
	case mentions(code, "rate_limit", "throttlingException"):
		return http.StatusTooManyRequests
	case mentions(code, "authentication", "permission"):
		return http.StatusUnauthorized
	case mentions(code, "not_found"):
		return http.StatusNotFound
	case mentions(code, "invalid_", "policy", "validationException"):
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// classify sorts a failure by its status and its body. Servers disagree on the
// status of a spent account and of a long prompt, so their words decide those.
func classify(status int, body string) model.Class {
	body = strings.ToLower(body)
	switch {
	case mentions(body, "tool_use_failed"): // Groq's 400 for a call that the model wrote badly this time
		return model.Unavailable
	case mentions(body, "in_flight_budget_exhausted"): // OpenRouter's 402, until other calls settle
		return model.RateLimited
	case status == http.StatusPaymentRequired,
		mentions(body, "insufficient_quota", "billing_error", "spend_limit_reached", "hard_limit_reached", "credit balance", "api usage limits",
			"openrouter_key_limit", "credits are depleted", "requestsperday", "budget_exceeded", "budget has been exceeded", "crossed budget"):
		return model.Quota
	case status == http.StatusTooManyRequests:
		return model.RateLimited
	case status == http.StatusForbidden && mentions(body, "moderation", "guardrail"):
		return model.Rejected
	case status == http.StatusUnauthorized, status == http.StatusForbidden, mentions(body, "api_key_invalid", "valid api key", "api key not valid"):
		return model.Auth
	case status == http.StatusRequestEntityTooLarge,
		mentions(body, "context_length_exceeded", "exceed_context_size", "prompt is too long", "prompt_too_long",
			"context length", "context window", "context size", "context limit", "maximum model length", "input token count",
			"maximum allowed input length", "maximum prompt length", "input is too long", "exceeded model token limit", "range of input length",
			"reduce the length of the messages", "contextwindowexceedederror", "exceed model maximum", "exceed customer model maximum"):
		return model.TooLong
	case status == http.StatusNotFound:
		return model.NotFound
	case status == http.StatusRequestTimeout, status == http.StatusConflict, status >= 500 && status != http.StatusNotImplemented:
		return model.Unavailable
	}
	return model.Rejected
}

func (s *Server) advice(class model.Class, message string) string {
	switch {
	case mentions(message, "anthropic-workspace-id"):
		return ". Set ANTHROPIC_WORKSPACE_ID, or give that header under the provider's headers in config.yaml"
	case mentions(message, "on-demand throughput"):
		return ". Name an inference profile: put global. or a prefix such as us. before the model's id"
	case class == model.Auth:
		return ". Check the provider's key or credentials"
	case class == model.Quota:
		return ". Add credit or raise the account's limit"
	case class == model.NotFound:
		return ". Check the model's name and the provider's url"
	case class == model.TooLong && s.local():
		return ". Start the server with a larger context: llama-server -c, OLLAMA_CONTEXT_LENGTH or vllm --max-model-len"
	}
	return ""
}

func mentions(text string, phrases ...string) bool {
	for _, p := range phrases {
		if strings.Contains(text, p) {
			return true
		}
	}
	return false
}

// excerpt makes a server's words one short line.
func excerpt(text string) string {
	const limit = 1000
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > limit {
		// Whole words only: half a secret would no longer be masked.
		text = text[:max(strings.LastIndexByte(text[:limit], ' '), 0)] + " …"
	}
	return strings.TrimSuffix(strings.ToValidUTF8(text, "?"), ".")
}

func retryAfter(h http.Header, body gjson.Result, now time.Time) time.Duration {
	const longest = 30 * 24 * time.Hour
	read := func(number string, unit time.Duration) time.Duration {
		if n, err := strconv.ParseFloat(number, 64); err == nil && n > 0 {
			return time.Duration(min(n*float64(unit), float64(longest)))
		}
		return 0
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return min(max(at.Sub(now), 0), longest)
	}
	delay := body.Get("error.details.#.retryDelay|0").Str // Gemini's, such as "35s"
	return cmp.Or(read(h.Get("Retry-After-Ms"), time.Millisecond), read(h.Get("Retry-After"), time.Second), read(strings.TrimSuffix(delay, "s"), time.Second))
}
