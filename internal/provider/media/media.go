// Package media knows pictures and PDFs: how to tell and measure one, what each
// family of models takes, and how many tokens it counts for them.
//
// It is pure. It only measures, and never draws or converts a file.
package media

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"net/http"

	"golang.org/x/image/webp"

	"github.com/convoke/convoke/model"
)

// MaxSize is the size in bytes of the largest file. Some models take less.
const MaxSize = 12_000_000

// TypeOf returns the type of a file by its first bytes, and whether a model could take it.
func TypeOf(data []byte) (model.MediaType, bool) {
	// Some programs put a byte order mark or a blank line before a PDF's header.
	if bytes.HasPrefix(bytes.TrimLeft(data[:min(len(data), 1024)], "\ufeff \t\r\n"), []byte("%PDF-")) {
		return model.PDF, true
	}
	t := model.MediaType(http.DetectContentType(data))
	return t, t == model.PNG || t == model.JPEG || t == model.GIF || t == model.WebP
}

// Inspect returns a file with its type and size, or an error that names it. The
// type follows from the data, whatever the name says.
func Inspect(name string, data []byte) (model.Part, error) {
	kind, known := TypeOf(data)
	p := model.Part{Name: name, Type: kind, Data: data}
	var err error
	switch {
	case len(data) == 0:
		err = errors.New("is empty")
	case !known:
		err = errors.New("is not a PNG, JPEG, GIF, WebP or PDF file. Convert it to one of those")
	case len(data) > MaxSize:
		err = fmt.Errorf("has %s, and the limit is %s", megabytes(len(data)), megabytes(MaxSize))
	case kind == model.PDF:
		p.Pages, p.TextBytes, err = measurePDF(data)
	default:
		p.Width, p.Height, err = measure(kind, data)
	}
	if err == nil && isCutShort(kind, data) {
		err = errors.New("lacks its end, so it may have been copied only in part")
	}
	if err != nil {
		return model.Part{}, fmt.Errorf("%s %w", name, err)
	}
	return p, nil
}

// isCutShort looks for the mark that ends a file. Decoding a picture would tell more,
// but may take hundreds of megabytes. Cameras and editors put other data after the mark.
func isCutShort(kind model.MediaType, data []byte) bool {
	lacks := func(mark string, from int) bool { return !bytes.Contains(data[max(from, 0):], []byte(mark)) }
	switch kind {
	case model.WebP: // its header gives the size of all that follows the first 8 bytes
		return int64(binary.LittleEndian.Uint32(data[4:])) > int64(len(data)-8)
	case model.JPEG: // a thumbnail in its header has a mark of its own
		return lacks("\xff\xd9", jpegHeaderSize(data))
	case model.GIF: // so short a mark also occurs by chance
		return lacks("\x00;", len(bytes.TrimRight(data, "\x00"))-1024)
	case model.PDF: // one that is made for the web also has a mark near its start
		return lacks("%%EOF", max(bytes.LastIndex(data, []byte(" 0 obj")), bytes.LastIndex(data, []byte("endobj"))))
	case model.PNG:
	}
	return lacks("IEND", 0)
}

// jpegHeaderSize passes over the segments that come before a JPEG's pixels. Each has
// 0xFF, a byte for its kind, and two for its length.
func jpegHeaderSize(data []byte) int {
	const pixels = 0xDA
	at := 2
	for at+4 <= len(data) && data[at] == 0xFF && data[at+1] != pixels && data[at+1] != 0xFF {
		at += 2 + int(binary.BigEndian.Uint16(data[at+2:]))
	}
	return min(at, len(data))
}

func measure(kind model.MediaType, data []byte) (width, height int, err error) {
	readHeader := map[model.MediaType]func(io.Reader) (image.Config, error){
		model.PNG:  png.DecodeConfig,
		model.JPEG: jpeg.DecodeConfig,
		model.GIF:  gif.DecodeConfig,
		model.WebP: webp.DecodeConfig,
	}[kind]
	header, err := readHeader(bytes.NewReader(data))
	if err != nil {
		return 0, 0, fmt.Errorf("is a damaged picture: %w", err)
	}
	if header.Width == 0 || header.Height == 0 {
		return 0, 0, errors.New("is a picture without any pixel")
	}
	return header.Width, header.Height, nil
}

func megabytes(n int) string { return fmt.Sprintf("%.4g MB", float64(n)/1e6) }
