#include "text/grammar/schema/member_list.h"

#include <algorithm>
#include <cstddef>

namespace lowbit {
namespace {

bool is_required_member(const GrammarBuilder::Member& member) {
  return member.is_required;
}

/// One or more free members, after `count` optional ones.
GrammarBuilder::Rule free_members(GrammarBuilder& builder, const MemberList& list, size_t count,
                                  GrammarBuilder::Rule separator) {
  if (count + 1 < list.min || count >= list.max || (!list.free && !list.last)) return builder.choice({});
  if (!list.free) return *list.last;
  const auto more = static_cast<uint32_t>(list.max == Grammar::kUnbounded ? list.max : list.max - count - 1);
  if (list.last)
    return builder.sequence({builder.repeat(builder.sequence({*list.free, separator}), 0, more), *list.last});
  return builder.sequence({*list.free, builder.repeat(builder.sequence({separator, *list.free}), 0, more)});
}

}  // namespace

size_t MemberList::counts_to_track() const {
  const size_t optional = named.size() - static_cast<size_t>(std::ranges::count_if(named, is_required_member));
  return std::min<size_t>(optional, max == Grammar::kUnbounded ? min : max) + 1;
}

// Built from the end. By the count of optional members so far, `some` is one or more of the remaining members.
GrammarBuilder::Rule add_member_list(GrammarBuilder& builder, MemberList list, GrammarBuilder::Rule separator) {
  std::vector<GrammarBuilder::Rule> some(list.counts_to_track());
  for (size_t count = 0; count < some.size(); ++count) some[count] = free_members(builder, list, count, separator);
  bool needs_more = list.last.has_value();

  std::vector<GrammarBuilder::Member> unordered(list.named.begin() + static_cast<ptrdiff_t>(list.ordered),
                                                list.named.end());
  if (list.min == 0 && list.max == Grammar::kUnbounded && !list.last &&
      unordered.size() < Grammar::kMaxUnorderedMembers &&
      (list.ordered == 0 ? !unordered.empty() : std::ranges::any_of(unordered, is_required_member))) {
    if (list.free) unordered.push_back({.rule = *list.free, .may_repeat = true});
    some[0] = builder.any_order(unordered, separator);
    needs_more = true;
    list.named.resize(list.ordered);
  }

  const auto end = builder.sequence({});
  for (size_t i = list.named.size(); i-- > 0;) {
    const GrammarBuilder::Member& member = list.named[i];
    builder.work().spend(some.size());
    for (size_t count = 0; count < some.size(); ++count) {
      if (!member.is_required && count >= list.max) continue;
      const size_t next = std::min(count + (member.is_required ? 0 : 1), some.size() - 1);
      auto rest = builder.sequence({separator, some[next]});
      if (!needs_more && next >= list.min) rest = builder.choice({end, rest});
      const auto present = builder.sequence({member.rule, rest});
      some[count] = member.is_required ? present : builder.choice({present, some[count]});
    }
    needs_more = needs_more || member.is_required;
  }
  return !needs_more && list.min == 0 ? builder.choice({end, some[0]}) : some[0];
}

}  // namespace lowbit
