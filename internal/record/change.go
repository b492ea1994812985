package record

import "encoding/json"

// A Change is what a review knows about its diff beyond the text.
type Change struct {
	// Generated lists the paths that the base revision marks as generated.
	Generated []string `json:"generated,omitempty"`
	// Vendored lists those that it marks as vendored.
	Vendored []string `json:"vendored,omitempty"`
	// Paths are those that the review was narrowed to.
	Paths []string `json:"paths,omitempty"`
	// Omitted says, by path, why an untracked file was not recorded.
	Omitted map[string]string `json:"omitted,omitempty"`
	// NotUTF8 lists the paths whose text lost bytes when the diff was stored.
	NotUTF8 []string `json:"not_utf8,omitempty"`
	// Exclude holds globs of the paths that it leaves out.
	Exclude []string `json:"exclude,omitempty"`
	// Messages are those of the change's commits, oldest first.
	Messages []string `json:"messages,omitempty"`
	// Rules holds the files of house rules by path, as the reviewers' revision has them.
	Rules map[string]string `json:"rules,omitempty"`
	// Quoted holds what looks like a mask, and stood in the diff before it was masked.
	Quoted []string `json:"quoted,omitempty"`
	// Untrusted says that the change may be someone else's code.
	Untrusted bool `json:"untrusted,omitempty"`
	// Head is the commit that was reviewed, if the change was a committed one.
	Head string `json:"head,omitempty"`
	// Description is that of the change's pull request.
	Description string `json:"description,omitempty"`
	// Pull is set if the review can be posted to that pull request.
	Pull *Pull `json:"pull,omitempty"`
	// Saved says that the change was given as a diff. NoFiles says that the project's
	// files do not fit that diff, so the run has none.
	Saved   bool `json:"saved,omitempty"`
	NoFiles bool `json:"no_files,omitempty"`
	// Notes are for the review's result.
	Notes []string `json:"notes,omitempty"`
	// Past is the memory that the review starts from. Slot says where on this machine
	// its own is kept, if it is.
	Past json.RawMessage `json:"past,omitempty"`
	Slot json.RawMessage `json:"slot,omitempty"`
}

// Portable returns c without its ties to this machine's memory and to a pull request.
// It returns nil for nil.
func (c *Change) Portable() *Change {
	if c == nil {
		return nil
	}
	portable := *c
	portable.Slot = nil
	portable.Pull = nil
	return &portable
}

// A Pull ties a review to the reviews that its pull request has had.
type Pull struct {
	URL string `json:"url"`
	// Branch is the one that it was to be merged into.
	Branch string `json:"branch,omitempty"`
	// ID names the review there, and After the one that it starts from.
	ID    string `json:"id"`
	After string `json:"after,omitempty"`
	// Done names the commands in comments that it reflects.
	Done []string `json:"done,omitempty"`
}
