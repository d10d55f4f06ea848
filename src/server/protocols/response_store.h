#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "engine/batching/request_memory.h"

namespace lowbit {

/// The responses that clients of the Responses API may refer to. Each belongs to the API key that it was made with.
/// They are kept in memory, as JSON text. Thread-safe. The budget must outlive it.
class ResponseStore {
 public:
  struct Stored {
    std::string response;
    /// The whole conversation through this response, without its instructions, in OpenAI's form for chat.
    std::string messages;
  };

  explicit ResponseStore(RequestBudget& budget);

  /// Makes room by dropping the oldest responses of the key that holds most, so that one client cannot push out all of
  /// another's. Returns false if this one alone is too large, or the server is short of memory.
  bool add(size_t key, const std::string& id, Stored stored);
  /// Null if there is none.
  std::shared_ptr<const Stored> find(size_t key, const std::string& id);
  /// Returns whether there was one.
  bool remove(size_t key, const std::string& id);

 private:
  struct Entry {
    std::string id;
    std::shared_ptr<const Stored> stored;
    MemoryLease memory;
  };
  struct Client {
    std::list<Entry> entries;  ///< The least recently used first.
    std::map<std::string, std::list<Entry>::iterator> by_id;
    size_t bytes = 0;
  };

  void drop(Client& client, std::list<Entry>::iterator entry);

  const SharedAccount account_;
  const size_t most_bytes_;
  std::mutex mutex_;
  std::map<size_t, Client> clients_;
  size_t bytes_ = 0;
};

}  // namespace lowbit
