#include "server/protocols/response_store.h"

#include <algorithm>
#include <utility>

namespace lowbit {
namespace {

/// The rest of what is set aside for requests stays free for those that are running.
constexpr double kShareForStoredResponses = 0.25;
/// An entry's nodes, its id twice, and the heap blocks of its strings.
constexpr size_t kBytesPerStoredResponse = 512;

}  // namespace

ResponseStore::ResponseStore(RequestBudget& budget)
    : account_(std::make_shared<MemoryAccount>(budget)),
      most_bytes_(static_cast<size_t>(budget.guaranteed_bytes() * kShareForStoredResponses)) {}

bool ResponseStore::add(size_t key, const std::string& id, Stored stored) {
  stored.response.shrink_to_fit();
  stored.messages.shrink_to_fit();
  const size_t bytes = stored.response.size() + stored.messages.size() + kBytesPerStoredResponse;
  if (bytes > most_bytes_) return false;
  const std::scoped_lock lock(mutex_);
  while (bytes_ + bytes > most_bytes_) {
    Client& largest =
        std::ranges::max_element(clients_, {}, [](const auto& entry) { return entry.second.bytes; })->second;
    drop(largest, largest.entries.begin());
  }
  try {
    MemoryLease memory(account_, "a stored response", bytes);
    Client& client = clients_[key];
    client.by_id[id] = client.entries.insert(
        client.entries.end(), {id, std::make_shared<const Stored>(std::move(stored)), std::move(memory)});
    client.bytes += bytes;
    bytes_ += bytes;
    return true;
  } catch (const OverBudget&) {
    return false;
  }
}

std::shared_ptr<const ResponseStore::Stored> ResponseStore::find(size_t key, const std::string& id) {
  const std::scoped_lock lock(mutex_);
  Client& client = clients_[key];
  const auto found = client.by_id.find(id);
  if (found == client.by_id.end()) return nullptr;
  client.entries.splice(client.entries.end(), client.entries, found->second);
  return found->second->stored;
}

bool ResponseStore::remove(size_t key, const std::string& id) {
  const std::scoped_lock lock(mutex_);
  Client& client = clients_[key];
  const auto found = client.by_id.find(id);
  if (found == client.by_id.end()) return false;
  drop(client, found->second);
  return true;
}

void ResponseStore::drop(Client& client, std::list<Entry>::iterator entry) {
  client.bytes -= entry->memory.bytes();
  bytes_ -= entry->memory.bytes();
  client.by_id.erase(entry->id);
  client.entries.erase(entry);
}

}  // namespace lowbit
