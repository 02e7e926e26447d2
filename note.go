package errand

import "context"

// SetNote keeps a short text for the later calls of a tool's task, such as the version of a file
// that the model was shown. It is stored with the call's result if that is a success, and so
// lasts through suspensions, restarts and later turns. Models never see it.
// Outside a tool, SetNote does nothing.
func SetNote(ctx context.Context, key, value string) {
	x := toolExecution(ctx)
	if x == nil {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.notes == nil {
		x.notes = map[string]string{}
	}
	x.notes[key] = value
}

// Note returns what a call of this task that had finished when this one began last gave [SetNote] for key, or "".
func Note(ctx context.Context, key string) string {
	if x := toolExecution(ctx); x != nil {
		return x.job.Notes.Get(key)
	}
	return ""
}
