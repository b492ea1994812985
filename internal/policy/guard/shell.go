package guard

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A line past these limits is one whose commands cannot be known.
const (
	maxShellBytes = 256 << 10 // parsed in all, counting lines within lines
	maxCommands   = 2000
)

// A shellLine is what can be known of a command line without running it.
type shellLine struct {
	// written are its commands and redirections, which an allow rule must cover.
	written []command
	// reached are those, and whatever they would start in turn.
	reached []command
	// opaque says that it may also run something unknown.
	opaque bool
	// intricate says that it does more than run commands, as by setting variables.
	intricate bool
	parsed    int
}

// A command is a program and its arguments, or a redirection and its target.
type command []word

// A word is one argument. If it is not known, text is what it surely starts with.
type word struct {
	text  string
	known bool
}

func parseShell(text string) *shellLine {
	l := new(shellLine)
	l.written = l.read(text)
	return l
}

// read adds what text would run to l, and returns its commands as written.
func (l *shellLine) read(text string) (written []command) {
	l.parsed += len(text) + 1
	if l.parsed > maxShellBytes {
		l.opaque = true
		l.intricate = true
		return nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		l.opaque = true
		l.intricate = true
		return nil
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.CallExpr:
			var c command
			for _, w := range n.Args {
				c = append(c, readWord(w))
			}
			if len(c) > 0 {
				written = append(written, c)
				l.reach(c)
			}
		case *syntax.DeclClause:
			l.intricate = true
			l.reach(command{{n.Variant.Value, true}, {}})
		case *syntax.Redirect:
			if c := readRedirect(n); c != nil {
				written = append(written, c)
				l.reached = append(l.reached, c)
			}
		case *syntax.ParamExp:
			l.intricate = l.intricate || !n.Short && (n.Param == nil || int(n.End().Offset()-n.Pos().Offset()) != len(n.Param.Value)+len("${}"))
		case nil, *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block, *syntax.IfClause,
			*syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted, *syntax.CmdSubst, *syntax.ProcSubst:
		default:
			l.intricate = true
		}
		return true
	})
	return written
}

// readRedirect returns nil for a redirection that touches no file.
func readRedirect(r *syntax.Redirect) command {
	op := r.Op.String()
	target := readWord(r.Word)
	descriptor := strings.HasSuffix(op, "&") && strings.Trim(target.text, "0123456789-") == ""
	if r.N == nil || !strings.HasPrefix(r.N.Value, "{") { // that form sets a variable
		if target.known && (descriptor || target.text == "/dev/null") {
			return nil
		}
	}
	if strings.Contains(op, ">") {
		op = ">"
	}
	if target.known {
		target.text = path.Clean(target.text)
	} else {
		target.text = ""
	}
	return command{{op, true}, target}
}

func readWord(w *syntax.Word) word {
	var b strings.Builder
	known := true
	var add func(parts []syntax.WordPart, quoted bool) (splits bool)
	add = func(parts []syntax.WordPart, quoted bool) (splits bool) {
		for _, part := range parts {
			switch p := part.(type) {
			case *syntax.Lit:
				known = known && unescape(&b, p.Value, quoted, len(w.Parts) == 1)
			case *syntax.SglQuoted:
				known = known && (!p.Dollar || !strings.Contains(p.Value, `\`))
				if known {
					b.WriteString(p.Value)
				}
			case *syntax.DblQuoted:
				splits = add(p.Parts, true) || splits
			default:
				exp, ok := p.(*syntax.ParamExp)
				known = false
				splits = splits || !quoted || ok && (exp.Param == nil || exp.Param.Value == "@" || exp.Index != nil)
			}
		}
		return splits
	}
	if add(w.Parts, false) { // it may become several words, of which nothing is known
		return word{}
	}
	return word{b.String(), known}
}

// unescape writes a literal up to its first wildcard or brace expansion, and
// reports whether that was all of it.
func unescape(b *strings.Builder, s string, quoted, alone bool) bool {
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && i+1 < len(s) && (!quoted || strings.IndexByte("$`\"\\", s[i+1]) >= 0):
			i++
		case quoted:
		case c == '*', c == '?', c == '[' && (!alone || strings.Contains(s[i:], "]")), c == '{' && !strings.HasPrefix(s[i:], "{}"):
			return false
		}
		b.WriteByte(s[i])
	}
	return true
}

// program returns a command's name without its folder.
func (c command) program() string {
	return strings.TrimSuffix(strings.ToLower(path.Base(c[0].text)), ".exe")
}

// reach adds c, and the commands that it would start.
func (l *shellLine) reach(c command) {
	if len(c) == 0 {
		return
	}
	if !c[0].known || len(l.reached) >= maxCommands {
		l.opaque = true
		return
	}
	l.reached = append(l.reached, c)
	switch args := c[1:]; c.program() {
	case "sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh", "source", ".":
		l.reachShell(args)
	case "eval", "trap", "watch":
		l.reachJoined(args)
		l.reachWrapped(args, 0)
	case "alias", "hash", "enable", "parallel":
		l.opaque = true
	case "xargs":
		l.reachWrapped(fillIn(args), 0)
	case "find":
		for i, w := range args {
			if slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, w.text) {
				l.reach(fillIn(args[i+1:]))
			}
		}
	case "git":
		if slices.ContainsFunc(args, func(w word) bool { return strings.Contains(strings.ToLower(w.text), "alias.") }) {
			l.reached = append(l.reached, command{c[0], {}})
		}
	case "env", "sudo", "doas", "command", "builtin", "exec", "nohup", "nice", "ionice", "time", "setsid",
		"stdbuf", "busybox", "strace", "ltrace", "unshare", "nsenter", "caffeinate", "npx", "unbuffer":
		l.reachWrapped(args, 0)
	case "timeout", "flock", "chroot", "taskset", "chrt", "ssh", "su", "runuser", "script":
		l.reachWrapped(args, 1)
	}
}

// fillIn returns a command as xargs and find complete it, with what only they know.
func fillIn(args command) command {
	c := append(slices.Clone(args), word{})
	hole := "{}"
	for i, w := range args {
		switch {
		case i > 0 && args[i-1].text == "-I":
			hole = w.text
		case strings.HasPrefix(w.text, "-I") && len(w.text) > 2:
			hole = w.text[2:]
		case strings.Contains(w.text, hole):
			c[i] = word{}
		}
	}
	return c
}

// reachShell reads the text of sh -c. A script in a file is a program like any
// other, and one from standard input is unknown.
func (l *shellLine) reachShell(args command) {
	inline := false
	for i, w := range args {
		switch option := strings.HasPrefix(w.text, "-") || strings.HasPrefix(w.text, "+"); {
		case !w.known, strings.HasPrefix(w.text, "/dev/"), strings.HasPrefix(w.text, "/proc/"), w.text == "-s":
			l.opaque = true
			return
		case option:
			inline = inline || strings.Contains(w.text, "c")
		case i > 0 && (strings.HasSuffix(strings.ToLower(args[i-1].text), "o") || strings.HasSuffix(args[i-1].text, "file")):
		case inline:
			l.read(w.text)
			return
		default:
			return
		}
	}
	l.opaque = true
}

func (l *shellLine) reachJoined(args command) {
	if text := args.String(); strings.Contains(text, unknown) {
		l.opaque = true
	} else {
		l.read(text)
	}
}

// reachWrapped finds the command after a wrapper's options and its own
// operands. Which options take a value is not known, so each reading is tried.
func (l *shellLine) reachWrapped(args command, operands int) {
	for i, w := range args {
		if l.opaque {
			return
		}
		option := strings.HasPrefix(w.text, "-")
		if _, value, ok := strings.Cut(w.text, "="); ok && !option && !strings.Contains(w.text[:len(w.text)-len(value)], " ") {
			continue // a variable, for env or sudo
		}
		if strings.HasPrefix(w.text, "-S") || strings.HasPrefix(w.text, "--split") || option && strings.Contains(w.text, " ") {
			l.opaque = true // a command line inside an option
		} else if strings.ContainsAny(w.text, " \t\n;|&") {
			l.reachJoined(args[i:])
		}
		if option {
			continue
		}
		l.reach(args[i:])
		if i == 0 || !strings.HasPrefix(args[i-1].text, "-") {
			operands--
			if operands < 0 {
				return
			}
		}
	}
}
