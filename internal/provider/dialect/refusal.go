package dialect

import (
	"regexp"
	"strconv"
	"strings"
)

// A refusal is how servers word that they lack a feature.
type refusal struct {
	feature Features
	// gained says that the server demands the feature, instead of lacking it.
	gained bool
	// patterns must all match the message, in lower case.
	patterns []string
}

// refusals lists the features that have a safe substitute, with the smallest loss first.
func refusals() []refusal {
	const (
		unknown = `unsupported|not support|unknown|unrecognized|not permitted|not allowed|extra_forbidden|unexpected`
		schema  = `response_format|response format|json_schema|json mode|output_config\.format|output_config:|output_format|text\.format|` +
			`structured.?output|response mime type|compiled grammar|schema is too complex`
		calls = `\btools\b|tool.call|tool.use|function.call`
	)
	return []refusal{
		// The limit on a reply changes its name only if the server names the new one. A
		// server that ignores a field that it does not know would reply without a limit.
		{feature: MaxCompletionTokens, gained: true, patterns: []string{`max_tokens.*max_completion_tokens`, unknown}},
		{feature: MaxCompletionTokens, patterns: []string{`max_completion_tokens`, unknown}},
		{feature: StreamUsage, patterns: []string{`stream_options|include_usage`}},
		{feature: CacheKey, patterns: []string{`prompt_cache_key`}},
		{feature: CacheBreakpoint, patterns: []string{`prompt_cache_breakpoint`}},
		{feature: CacheControl, patterns: []string{`cache_control|prompt caching`}},
		{feature: Effort, patterns: []string{`effort|output_config:|does not support thinking`}},
		{feature: Reasoning, patterns: []string{`encrypted.content|reasoning_content|reasoning_details|\breasoning\b`, unknown}},
		{feature: AnyArgumentName, patterns: []string{`property keys should match`}},
		{feature: UserAfterTool, patterns: []string{`role .?user.? after role .?tool|roles must alternate`}},
		{feature: ToolHistory, patterns: []string{`toolconfig field must be defined|without .?tools=|must define .?tools`}},
		{feature: ToolChoice, patterns: []string{`tool_?choice`}},
		{feature: MaxItems, patterns: []string{`maxitems`}},
		{feature: SchemaWithCalls, patterns: []string{schema, calls}},
		{feature: SchemaWithTools, patterns: []string{schema, calls}},
		{feature: Schema, patterns: []string{schema}},
	}
}

// Refused returns the features of which a server's error may say that s has them
// wrong, in the order in which to try changing them.
func (s Features) Refused(message string) (suspects []Features) {
	message = strings.ToLower(message)
	for _, r := range refusals() {
		if s.Has(r.feature) != r.gained && matchesAll(message, r.patterns) {
			suspects = append(suspects, r.feature)
		}
	}
	return suspects
}

// ReplyLimit returns the most tokens that a reply may have, if a server's error says
// that asked is too many and gives a lower figure. Otherwise it returns zero.
func ReplyLimit(message string, asked int) (limit int) {
	const least = 1000 // a smaller number is something else, such as a status
	message = strings.ToLower(message)
	about := []string{`max_?(completion_?|output_?)?tokens|maximum tokens`, `too large|at most|maximum|less than|range|exceed`}
	if !matchesAll(message, about) {
		return 0
	}
	// Numbers inside a word, as in a model's name, do not count.
	for _, word := range regexp.MustCompile(`[\w-]+`).FindAllString(message, -1) {
		if n, err := strconv.Atoi(word); err == nil && least <= n && n < asked {
			limit = max(limit, n)
		}
	}
	if strings.Contains(message, "exclusive") && limit > 0 {
		return limit - 1
	}
	return limit
}

// ShareOfContext is [ReplyLimit] for an error that names the size of the context, which the
// prompt and the longest reply must share. A reply gets a quarter, so that later prompts fit too.
func ShareOfContext(message string, asked int) int {
	found := regexp.MustCompile(`maximum context length is (\d+)`).FindStringSubmatch(message)
	if found == nil || !strings.Contains(message, strconv.Itoa(asked)) {
		return 0
	}
	size, _ := strconv.Atoi(found[1])
	if size/4 >= asked {
		return 0
	}
	return size / 4
}

func matchesAll(message string, patterns []string) bool {
	for _, p := range patterns {
		if !regexp.MustCompile(p).MatchString(message) {
			return false
		}
	}
	return true
}
