// Package oracle tests errand against OpenAI's, Anthropic's and Google's SDKs, which errand itself does not use to
// make requests. It is a module of its own, so that programs that use errand do not depend on them.
package oracle
