package record

// Calls follows a run's tool calls from their intents to their results. The gate
// and a cancelled run's result both go by it, so they agree on what is in doubt.
type Calls struct {
	open map[Key]ToolIntent // the calls that have no result yet
	// Unsure holds the outside writes with no known outcome.
	Unsure map[Key]ToolIntent
}

// NewCalls returns those of a run that has made none.
func NewCalls() Calls {
	return Calls{open: map[Key]ToolIntent{}, Unsure: map[Key]ToolIntent{}}
}

// Start takes in the intent of an attempt.
func (c Calls) Start(key Key, intent ToolIntent) {
	c.open[key] = intent
	if intent.WritesOutside() && intent.Decision.Runs() {
		c.Unsure[key] = intent
	}
}

// Finish takes in the end of an attempt, and returns its intent. An attempt that was
// refused or denied says nothing of an earlier one, which stays in doubt.
func (c Calls) Finish(key Key, failure *Failure) (intent ToolIntent, refused bool) {
	intent = c.open[key]
	delete(c.open, key)
	refused = intent.Decision == Refused || intent.Decision == Denied
	if !refused && (failure == nil || failure.Kind != FailUnknown) {
		delete(c.Unsure, key)
	}
	return intent, refused
}
