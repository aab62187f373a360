-- Delete a space's own keys. Unlike a transaction in Redis 7.0, this works when memory is full.
-- KEYS: the space's meta hash, and then the others
-- Returns: the definition that it had, or ''; how many keys there were.
return {redis.call('HGET', KEYS[1], 'definition') or '', redis.call('UNLINK', unpack(KEYS))}
