package web

import (
	"net/http"

	"github.com/errand-go/errand"
)

// grants answers with the grants that are in force for a run's conversation.
func (s *Server) grants(w http.ResponseWriter, r *http.Request) error {
	stored, err := s.find(r)
	if err != nil {
		return err
	}
	grants, err := s.Runner.Grants(r.Context(), stored.Conversation)
	if err != nil {
		return err
	}
	return answer(w, append([]errand.Grant{}, grants...))
}

// withdraw ends one of them.
func (s *Server) withdraw(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[struct{ Grant string }](r)
	if err != nil {
		return err
	}
	stored, err := s.find(r)
	if err != nil {
		return err
	}
	if err := s.Runner.Withdraw(r.Context(), stored.Conversation, body.Grant); err != nil {
		return err
	}
	return answer(w, struct{}{})
}
