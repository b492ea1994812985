package workspace

import (
	"context"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
)

// fill writes entries under root. It notes their hashes, so that the next scan
// need not read back what was just written.
func (c *checkout) fill(ctx context.Context, root *os.Root, entries []namedEntry) error {
	w := folderWriter{root: root}
	defer w.close()
	var files []namedEntry
	for _, e := range entries {
		if e.mode != submodule {
			files = append(files, e)
		} else if err := w.write(e, nil); err != nil {
			return err
		}
	}
	written := make(map[string]cachedHash, len(files))
	for file, err := range c.blobs(ctx, files) {
		if err != nil {
			return err
		}
		e := files[len(written)]
		if err := w.write(e, file.Data); err != nil {
			return err
		}
		info, err := w.folder.Lstat(path.Base(e.name))
		if err != nil {
			return pathError(e.name, err)
		}
		c.infos[e.name] = info
		written[e.name] = cachedHash{stampOf(info), e.id}
	}
	now, err := c.clock()
	// As in a scan, a file of the clock's present tick could change again unseen.
	maps.DeleteFunc(written, func(_ string, h cachedHash) bool { return h.stamp.changed >= now })
	maps.Copy(c.hashes, written)
	return err
}

// A folderWriter writes entries under root. It keeps the last one's folder open,
// since the root would open each folder on the way for each call.
type folderWriter struct {
	root, folder *os.Root
	folderName   string
}

// write puts an entry in the place of whatever is there.
func (w *folderWriter) write(e namedEntry, data []byte) error {
	if slices.ContainsFunc(strings.Split(e.name, "/"), isGitName) {
		return pathError(e.name, errGitDir)
	}
	if err := w.enter(path.Dir(e.name)); err != nil {
		return err
	}
	name := path.Base(e.name)
	err := w.folder.RemoveAll(name)
	switch {
	case err != nil:
	case e.mode == submodule:
		err = w.folder.Mkdir(name, 0o777)
	case e.mode == symlink && runtime.GOOS != "windows":
		err = w.folder.Symlink(string(data), name)
	case e.mode == executable:
		err = w.folder.WriteFile(name, data, 0o777)
	default:
		err = w.folder.WriteFile(name, data, 0o666)
	}
	return pathError(e.name, err)
}

func (w *folderWriter) enter(name string) (err error) {
	if w.folder != nil && w.folderName == name {
		return nil
	}
	w.close()
	if err := w.root.MkdirAll(name, 0o777); err != nil {
		return err
	}
	w.folderName = name
	w.folder, err = w.root.OpenRoot(name)
	return err
}

func (w *folderWriter) close() {
	if w.folder != nil {
		w.folder.Close()
		w.folder = nil
	}
}
