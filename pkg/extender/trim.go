package extender

import (
	"strconv"

	"github.com/go-faster/jx"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// Encode writes a request as kube-scheduler would, but with only what bears on the decision.
func Encode(req engine.Request) []byte {
	var w jx.Writer
	w.RawStr(`{"Pod":`)
	w.Raw(object.Encode(req.Pod))
	switch {
	case req.Verb == engine.Preempt:
		w.RawStr(`,"NodeNameToMetaVictims":{`)
		for i, node := range req.Nodes {
			w.ByteStr(node.Name)
			w.RawStr(":{")
			if i < len(req.Victims) && len(req.Victims[i]) > 0 {
				encodeVictims(&w, req.Victims[i])
			}
			w.RawStr("},")
		}
		closeList(&w, '}')
	case req.Whole:
		w.RawStr(`,"Nodes":{"items":[`)
		for _, node := range req.Nodes {
			encodeNode(&w, node)
			w.Comma()
		}
		closeList(&w, ']')
		w.ObjEnd()
	default:
		w.RawStr(`,"NodeNames":[`)
		for _, node := range req.Nodes {
			w.ByteStr(node.Name)
			w.Comma()
		}
		closeList(&w, ']')
	}
	w.ObjEnd()
	return w.Buf
}

func encodeVictims(w *jx.Writer, uids []string) {
	w.RawStr(`"Pods":[`)
	for _, uid := range uids {
		w.RawStr(`{"UID":`)
		w.Str(uid)
		w.RawStr("},")
	}
	closeList(w, ']')
}

func encodeNode(w *jx.Writer, node engine.Candidate) {
	w.RawStr(`{"metadata":{"name":`)
	w.ByteStr(node.Name)
	w.RawStr(`,"annotations":{`)
	for _, annotation := range node.Figures {
		w.ByteStr(annotation.Key)
		w.RawStr(":")
		if annotation.Figure.State == placement.Known {
			w.Str(strconv.FormatUint(annotation.Figure.Bytes, 10))
		} else {
			w.Str("unreadable")
		}
		w.Comma()
	}
	closeList(w, '}')
	w.RawStr("}}")
}
