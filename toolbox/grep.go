package toolbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"strings"
	"sync"

	"github.com/errand-go/errand"
)

type grepArgs struct {
	Pattern    string `json:"pattern" jsonschema:"a regular expression in RE2 syntax"`
	Path       string `json:"path,omitempty" jsonschema:"the file or folder to search, relative to the root folder"`
	Glob       string `json:"glob,omitempty" jsonschema:"wildcards for the files to search; * by default"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	FilesOnly  bool   `json:"files_only,omitempty" jsonschema:"list the files, not the lines"`
	paging
}

// Grep returns the tool "grep", which finds lines by a regular expression. It honours .gitignore,
// and leaves out files that usually hold secrets. To search one of those by name needs approval.
func Grep(root string) errand.Tool {
	return fileTool(root, "grep",
		"Searches for text in files, but not in those that Git ignores. Each result is path:line:text.", searches, grep)
}

func grep(ctx context.Context, root *os.Root, in grepArgs) (errand.Content, error) {
	p, err := newPattern(in.Pattern, in.IgnoreCase)
	if err != nil {
		return errand.Content{}, err
	}
	name, err := local(root.Name(), in.Path)
	if err != nil {
		return errand.Content{}, err
	}
	info, err := root.Stat(name)
	if err != nil {
		return errand.Content{}, failure(name, err)
	}
	isWithheld := withheld(ctx, root, "grep", name)
	if !info.IsDir() && isWithheld(name, realName(root, name)) {
		return errand.Content{}, errand.Fail("%s was not searched, since a rule keeps it from being read unasked", name)
	}
	done, err := awaitTurn(ctx)
	if err != nil {
		return errand.Content{}, err
	}
	defer done()
	s := search{root: root, pattern: p, filesOnly: in.FilesOnly, page: newPage(in.paging)}
	s.most = s.page.Offset + s.page.Limit + 1
	if !info.IsDir() {
		b := new(batch)
		if err := s.file(ctx, root, name, name, b, &worker{matcher: p.matcher()}); err != nil {
			return errand.Content{}, failure(name, err)
		}
		s.take(b)
		return s.page.content(noMatches, nil), ctx.Err()
	}
	files := cmp.Or(in.Glob, "*")
	if !strings.Contains(files, "/") {
		files = "**/" + files
	}
	w, err := newWalk(root, name, files)
	if err == nil {
		w.withheld, w.noSecrets = isWithheld, true
		err = s.tree(ctx, w)
	}
	if err != nil {
		return errand.Content{}, err
	}
	s.page.leftOut = w.leftOut
	if in.Glob != "" && !s.anyFile && len(w.skipped)+w.leftOut == 0 {
		return errand.Content{}, errand.Fail(
			`Nothing was searched, since no file matches the glob %q. To search all files: grep(pattern=%q, glob="*")`,
			in.Glob, in.Pattern)
	}
	return s.page.content(noMatches, append(w.skipped, s.skipped...)), nil
}

var errSecret = errors.New("it usually holds secrets, so it is searched only if path names it")

const noMatches = "No lines match."

type search struct {
	root      *os.Root
	pattern   *pattern
	filesOnly bool
	most      int // results that the page can use
	page      *page
	skipped   []string
	anyFile   bool // was there to search
}

// A batch is some files of one folder, and what was found in them.
type batch struct {
	dir              string
	files            []string
	results, skipped []string
	done             chan struct{}
}

// A worker is what one goroutine keeps from file to file.
type worker struct {
	*matcher
	file []byte
}

// tree searches on every processor, and fills the page in the order of the walk.
func (s *search) tree(parent context.Context, w *walk) (err error) {
	ctx, stop := context.WithCancel(parent)
	defer stop()
	workers := min(runtime.GOMAXPROCS(0), 8)
	work, ordered := make(chan *batch, 4*workers), make(chan *batch, 4*workers)
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			own := &worker{matcher: s.pattern.matcher()}
			for b := range work {
				s.batch(ctx, b, own)
			}
		})
	}
	wg.Go(func() {
		defer close(work)
		defer close(ordered)
		var b *batch
		flush := func() {
			if b != nil {
				ordered <- b
				work <- b
			}
		}
		err = w.run(ctx, func(name string) bool {
			dir, file := path.Split(name)
			if b == nil || b.dir != dir || len(b.files) == 32 {
				flush()
				b = &batch{dir: dir, done: make(chan struct{})}
			}
			b.files = append(b.files, file)
			return ctx.Err() == nil
		})
		flush()
	})
	for b := range ordered {
		<-b.done
		if ctx.Err() == nil && !s.take(b) {
			stop()
		}
	}
	wg.Wait()
	if s.page.more {
		return nil
	}
	return cmp.Or(err, parent.Err())
}

func (s *search) take(b *batch) bool {
	s.anyFile = true
	s.skipped = append(s.skipped, b.skipped...)
	for _, result := range b.results {
		if !s.page.add(result) {
			return false
		}
	}
	return true
}

func (s *search) batch(ctx context.Context, b *batch, own *worker) {
	defer close(b.done)
	dir, err := s.root.OpenRoot(b.dir + ".")
	if err != nil {
		b.skipped = append(b.skipped, failure(b.dir, err).Error())
		return
	}
	defer dir.Close()
	for _, file := range b.files {
		if ctx.Err() != nil || len(b.results) >= s.most {
			return
		}
		name := b.dir + file
		err := s.file(ctx, dir, file, name, b, own)
		if err != nil && !errors.Is(err, errBinary) { // it may be a link to another folder
			err = s.file(ctx, s.root, name, name, b, own)
		}
		if err != nil && !errors.Is(err, errBinary) {
			b.skipped = append(b.skipped, failure(name, err).Error())
		}
	}
}

// file adds to b what matches in a file of dir, which results call name.
func (s *search) file(ctx context.Context, dir *os.Root, file, name string, b *batch, own *worker) error {
	data, err := readFile(dir, file, own.file)
	if err != nil {
		return err
	}
	own.file = data
	if data, err = decodeText(data); err != nil {
		return err
	}
	for number, line := range own.lines(ctx, data) {
		if s.filesOnly {
			b.results = append(b.results, name)
			break
		}
		b.results = append(b.results, fmt.Sprintf("%s:%d:%s", name, number, own.excerpt(line)))
		if len(b.results) >= s.most {
			break
		}
	}
	return nil
}
