package media

import (
	"bytes"
	"compress/zlib"
	"encoding/ascii85"
	"errors"
	"io"
	"iter"
	"regexp"
)

// maxUnpacked bounds all that is unpacked from one PDF.
const maxUnpacked = 64 << 20

var (
	pageObject  = regexp.MustCompile(`/Type\s*/Page\b`)
	encryption  = regexp.MustCompile(`/Encrypt\s*(\d+\s+\d+\s+R|<<)`)
	streamStart = regexp.MustCompile(`>>\s*stream\r?\n`)
	// binaryStream matches the dictionary of a picture, a font or an attachment.
	binaryStream = regexp.MustCompile(`/Subtype\s*/(Image|Type1C|CIDFontType0C|OpenType)\b|/Length1\b|/EmbeddedFile\b`)
)

// measurePDF counts a PDF's pages, and the bytes of text that they draw. A page
// that was edited and saved again counts twice, which errs on the safe side.
func measurePDF(pdf []byte) (pages, textBytes int, err error) {
	if encryption.Match(pdf) {
		return 0, 0, errors.New("is an encrypted PDF. Save it without protection, as with qpdf --decrypt")
	}
	pages = len(pageObject.FindAllIndex(pdf, -1))
	room := int64(maxUnpacked)
	for s := range streams(pdf) {
		if binaryStream.Match(s.dictionary) {
			continue
		}
		content := s.unpack(room)
		room -= int64(len(content))
		switch {
		case room == 0:
			return 0, 0, errors.New("is a PDF that unpacks to more than 64 MiB. Split it, or give its pages as pictures")
		case !s.has("/ObjStm"):
			textBytes += drawnText(content)
		case s.has("/Filter"): // otherwise its pages were counted above
			pages += len(pageObject.FindAllIndex(content, -1))
		}
	}
	if pages == 0 {
		return 0, 0, errors.New("is a PDF with no page that can be found. It may be damaged")
	}
	return pages, textBytes, nil
}

// A stream is a PDF's container for bulk: a page's drawing, a picture, or packed objects.
type stream struct{ dictionary, data []byte }

// streams yields those of a PDF, in the order of the file.
func streams(pdf []byte) iter.Seq[stream] {
	return func(yield func(stream) bool) {
		for rest := pdf; ; {
			at := streamStart.FindIndex(rest)
			if at == nil {
				return
			}
			before := rest[:at[0]]
			s := stream{dictionary: before[max(bytes.LastIndex(before, []byte("obj")), 0):]}
			s.data, rest, _ = bytes.Cut(rest[at[1]:], []byte("endstream"))
			if !yield(s) {
				return
			}
		}
	}
}

func (s stream) has(name string) bool { return bytes.Contains(s.dictionary, []byte(name)) }

// unpack returns as much of the content as can be read, up to limit.
func (s stream) unpack(limit int64) []byte {
	var r io.Reader = bytes.NewReader(s.data)
	if s.has("/ASCII85Decode") {
		digits, _, _ := bytes.Cut(s.data, []byte("~>"))
		r = ascii85.NewDecoder(bytes.NewReader(digits))
	}
	if s.has("/FlateDecode") {
		inflated, err := zlib.NewReader(r)
		if err != nil {
			return nil
		}
		r = inflated
	}
	content, _ := io.ReadAll(io.LimitReader(r, limit)) // viewers too use what comes before a fault
	return content
}

// drawnText returns the bytes of the strings that a page's content shows, and one
// for the space that may follow each. Operands come first and the operator last,
// as in (Total) Tj or [<0012> 40 <0013>] TJ.
func drawnText(content []byte) int {
	total := 0
	operands := 0 // the bytes of the strings since the last operator
	for len(content) > 0 {
		length := 1
		switch c := content[0]; {
		case c == '(':
			length = literalLength(content)
			operands += length - 1
		case c == '<':
			digits, _, _ := bytes.Cut(content, []byte(">"))
			length = len(digits)
			operands += length/2 + 1
		case c == '\'', c == '"', bytes.HasPrefix(content, []byte("Tj")), bytes.HasPrefix(content, []byte("TJ")):
			total += operands
			operands = 0
		case c >= 'A' && c <= 'Z', c >= 'a' && c <= 'z': // some other operator
			operands = 0
		}
		content = content[length:]
	}
	return total
}

// literalLength returns the length of the string in brackets that content starts with.
func literalLength(content []byte) int {
	depth := 0
	for i := 0; i < len(content); i++ {
		switch content[i] {
		case '\\':
			i++
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth == 0 {
			return i + 1
		}
	}
	return len(content)
}
