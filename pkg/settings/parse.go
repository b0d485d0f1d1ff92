package settings

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth/berth/pkg/internal/drivers"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

var errList = errors.New("expected a value or a map, not a list")

func one[T comparable](target *T, parse func(string) (T, error)) setter {
	return func(v value) (_ string, err error) {
		if v.isMap {
			return "", errors.New("expected one value, not a map")
		}
		if v.isList {
			return "", errList
		}
		*target, err = parse(v.text)
		return fmt.Sprint(*target), err
	}
}

// optional is one for a setting that can be turned off.
func optional[T comparable](target *T, parse func(string) (T, error)) setter {
	return func(v value) (string, error) {
		if v.isOff() && !v.isList {
			*target = *new(T)
			return "", nil
		}
		return one(target, parse)(v)
	}
}

func (v value) isOff() bool {
	return !v.isMap && slices.Contains([]string{"", "off", "none", "false"}, strings.ToLower(v.text))
}

// list reads a list from a file, or from text such as a,b.
func list(target *[]string, parse func(string) (string, error)) setter {
	return func(v value) (string, error) {
		if v.isMap {
			return "", errors.New("expected a list, not a map")
		}
		*target = nil
		if !v.isList && (v.isOff() || strings.EqualFold(v.text, "all")) {
			if strings.EqualFold(v.text, "none") {
				return "", errors.New("none could mean no limit or no item: write all, or name an item")
			}
			return "", nil
		}
		var faults []error
		for item := range strings.FieldsFuncSeq(v.text, func(r rune) bool { return r == ',' || r == ' ' }) {
			parsed, err := parse(item)
			*target, faults = append(*target, parsed), append(faults, err)
		}
		if v.isList && *target == nil {
			return "", errors.New("the list is empty: leave the setting out, or name an item")
		}
		return strings.Join(*target, ","), errors.Join(faults...)
	}
}

// resources reads a map from a file, or text such as cpu=8,memory=32Gi.
func resources(target *string) setter {
	return func(v value) (string, error) {
		for _, e := range v.entries {
			v.text += e.key + "=" + e.text + ","
		}
		v.text, v.isMap = strings.TrimSuffix(v.text, ","), false
		return optional(target, func(text string) (string, error) {
			_, err := object.ParseAmounts(text)
			return text, err
		})(v)
	}
}

// selectors is many for label selectors, which have commas of their own, but no colon.
func selectors(target *map[string]string) setter {
	return func(v value) (string, error) {
		for item := range strings.SplitSeq(v.text, ",") {
			if class, text, isNew := strings.Cut(item, ":"); isNew {
				v.entries = append(v.entries, entry{strings.TrimSpace(class), strings.TrimSpace(text)})
			} else if item = strings.TrimSpace(item); item != "" && item != "{}" {
				if len(v.entries) == 0 {
					return "", fmt.Errorf("%q is not like CLASS:SELECTOR", item)
				}
				v.entries[len(v.entries)-1].text += "," + item
			}
		}
		v.text = ""
		return many(target, selector)(v)
	}
}

func selector(text string) (string, error) {
	if requirements, err := labels.ParseToRequirements(text); err != nil || len(requirements) == 0 {
		return "", fmt.Errorf("%q is not a label selector such as pool=storage or type in (a, b)", text)
	}
	return text, nil
}

// many reads a map from a file's entries, or from text such as ssd:5,hdd=10.
func many[T comparable](target *map[string]T, parse func(string) (T, error)) setter {
	return func(v value) (string, error) {
		if v.isList {
			return "", errList
		}
		for item := range strings.SplitSeq(v.text, ",") {
			if item = strings.TrimSpace(item); item != "" && item != "{}" {
				end := strings.IndexAny(item+":", ":=")
				key, text := item[:end], item[min(end+1, len(item)):]
				v.entries = append(v.entries, entry{strings.TrimSpace(key), strings.TrimSpace(text)})
			}
		}
		*target = map[string]T{}
		var faults []error
		var plain []string
		for _, e := range v.entries {
			parsed, err := parse(e.text)
			_, repeated := (*target)[e.key]
			switch _, nameErr := className(e.key); {
			case e.text == "":
				faults = append(faults, fmt.Errorf("%q has no value: write class:value, and a decimal with a point", e.key))
			case nameErr != nil:
				faults = append(faults, nameErr)
			case repeated:
				faults = append(faults, fmt.Errorf("%q is given twice", e.key))
			case err != nil:
				faults = append(faults, fmt.Errorf("%s: %w", e.key, err))
			}
			(*target)[e.key] = parsed
			plain = append(plain, fmt.Sprintf("%s:%v", e.key, parsed))
		}
		slices.Sort(plain)
		return strings.Join(plain, ","), errors.Join(faults...)
	}
}

var (
	decimal     = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	leadingZero = regexp.MustCompile(`^\+?0\d`)
	nameForm    = regexp.MustCompile(`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`)
)

func divisor(text string) (float64, error) {
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case strings.Contains(text, ","):
		return 0, fmt.Errorf("%q is ambiguous: write a number with a decimal point and no commas", text)
	case leadingZero.MatchString(text) && decimal.MatchString(text):
		return 0, fmt.Errorf("%q is ambiguous, octal or decimal: drop the leading zero", text)
	case err != nil || !decimal.MatchString(text) || number <= 0 || math.IsInf(number, 0):
		return 0, fmt.Errorf("%q is not a finite decimal number above 0", text)
	}
	return number, nil
}

func volumeSize(text string) (uint64, error) {
	size, err := placement.ParseSize(text)
	if err == nil && size > 0 && (size < 512 || strings.HasSuffix(text, "m")) {
		return 0, fmt.Errorf("%q is less than a disk's sector: write a unit such as Mi or Gi", text)
	}
	return size, err
}

func step(text string) (uint64, error) {
	size, err := volumeSize(text)
	if err == nil && size == 0 {
		return 0, fmt.Errorf("%q is not a size above 0, such as 4Mi", text)
	}
	return size, err
}

func share(text string) (string, error) {
	_, err := drivers.ParseShare(text)
	return text, err
}

func diskSize(text string) (string, error) {
	size, err := drivers.ParseShare(text)
	if err == nil && size == (drivers.Share{}) {
		return "", fmt.Errorf("%q is not above 0", text)
	}
	return text, err
}

func factor(text string) (float64, error) {
	if number, err := strconv.ParseFloat(text, 64); err == nil && number == 0 && decimal.MatchString(text) {
		return 0, nil
	}
	number, err := divisor(text)
	if err != nil || number > 100 {
		return 0, fmt.Errorf("%q is not a number from 0 to 100, such as 2 or 1.5", text)
	}
	return number, nil
}

func namespace(text string) (string, error) {
	if len(validation.IsDNS1123Label(text)) > 0 {
		return "", fmt.Errorf("%q is not the name of a namespace", text)
	}
	return text, nil
}

func limit(text string) (int, error) {
	number, err := strconv.Atoi(text)
	if err != nil || number < 1 || number > 100 || leadingZero.MatchString(text) {
		return 0, fmt.Errorf("%q is not a whole number from 1 to 100", text)
	}
	return number, nil
}

func className(text string) (string, error) {
	if !nameForm.MatchString(text) {
		return "", fmt.Errorf("%q is not a class name: use letters, digits, '-', '_' and '.'", text)
	}
	return text, nil
}

func path(text string) (string, error) { return text, nil }

func boolean(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%q is neither true nor false", text)
	}
	return on, nil
}

// oneOf takes the names in any letter case.
func oneOf[T ~string](names ...string) func(string) (T, error) {
	return func(text string) (T, error) {
		if !slices.Contains(names, strings.ToLower(text)) {
			return "", fmt.Errorf("%q is not one of %s", text, strings.Join(names, ", "))
		}
		return T(strings.ToLower(text)), nil
	}
}

func duration(text string) (time.Duration, error) { return durationUpTo(text, 10) }

func timeout(text string) (time.Duration, error) { return durationUpTo(text, 60) }

func durationUpTo(text string, minutes int) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || d <= 0 || d.Minutes() > float64(minutes) {
		return 0, fmt.Errorf("%q is not a time above 0 and up to %dm, such as 10s", text, minutes)
	}
	return d, nil
}

func outageGrace(grace *time.Duration) setter {
	return one(new(string), func(text string) (string, error) {
		plain := strings.ToLower(strings.ReplaceAll(text, " ", ""))
		if plain == "forever" {
			*grace = math.MaxInt64
			return plain, nil
		}
		d, err := time.ParseDuration(plain)
		if err != nil || d < 0 {
			return "", fmt.Errorf("%q is neither a time such as 2m or 0s, nor forever", text)
		}
		*grace = d
		return d.String(), nil
	})
}

func fileSize(text string) (Size, error) {
	size, err := placement.ParseSize(text)
	if err != nil || size < 1<<10 {
		return 0, fmt.Errorf("%q is not a size of 1Ki or more, such as 256Mi", text)
	}
	return Size(size), nil
}

// address takes HOST:PORT, :PORT or a bare port.
func address(text string) (string, error) {
	full := text
	if !strings.Contains(text, ":") {
		full = ":" + text
	}
	host, port, err := net.SplitHostPort(full)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || strings.ContainsAny(host, " /@") {
		return "", fmt.Errorf("%q is not an address such as 127.0.0.1:8000 or :8000", text)
	}
	return full, nil
}

func hostPort(text string) (string, error) {
	if full, err := address(text); err != nil || strings.HasPrefix(full, ":") {
		return "", fmt.Errorf("%q is not a HOST:PORT", text)
	}
	return text, nil
}

// ParseURL accepts an http or https URL to which a route can be appended.
func ParseURL(text string) (string, error) {
	u, err := url.Parse(text)
	if err == nil && u.User != nil {
		return "", fmt.Errorf("%q must not hold a user or password", u.Redacted())
	}
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(text, "?# ") {
		return "", fmt.Errorf("%q is not a URL such as http://127.0.0.1:9251", text)
	}
	return strings.TrimRight(text, "/"), nil
}

func objectKey(text string) (object.Key, error) {
	namespace, name, _ := strings.Cut(text, "/")
	if len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return object.Key{}, fmt.Errorf("%q is not a NAMESPACE/NAME", text)
	}
	return object.Key{Namespace: namespace, Name: name}, nil
}

func schedulerName(text string) (string, error) {
	if len(validation.IsDNS1123Subdomain(text)) > 0 {
		return "", fmt.Errorf("%q is not a scheduler's name: use lower-case letters, digits, '-' and '.'", text)
	}
	return text, nil
}

func routePods(all, none *bool) setter {
	return one(new(string), func(text string) (string, error) {
		which, err := oneOf[string]("needed", "all", "none")(text)
		*all, *none = which == "all", which == "none"
		return which, err
	})
}
