// Package oracle tests errand against OpenAI's, Anthropic's, Google's and AWS's SDKs, which errand does not use to
// write requests. It is a module of its own, so that programs that use errand do not depend on them.
package oracle
