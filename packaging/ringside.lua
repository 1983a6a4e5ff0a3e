-- A Wireshark dissector for Ringside's lookup protocol, version 1. See docs/protocol.md.

local PORT, HEADER_SIZE, REPLY = 7420, 48, 128
local KEYS, HASHES, NODES, DESCRIBE = 1, 2, 3, 4
local OPERATIONS = {"keys", "hashes", "nodes", "describe"}
local ROLES = {"primary", "replica", "incoming", "outgoing", "standin"}
local STATUSES = {
	[0] = "ok", "bad_version", "bad_operation", "malformed", "key_too_long", "unknown_ring",
	"hash_mismatch", "no_room",
}

local ringside = Proto("ringside", "Ringside lookup")
local truncated = ProtoExpert.new("ringside.truncated", "The body ends inside an item",
	expert.group.MALFORMED, expert.severity.ERROR)
ringside.experts = {truncated}

local f = {}
local function field(name, kind, label, ...)
	f[name] = ProtoField[kind]("ringside." .. name, label, ...)
end
field("version", "uint8", "Version")
field("operation", "uint8", "Operation", base.DEC, OPERATIONS, 0x7f)
field("reply", "bool", "Reply", 8, nil, REPLY)
field("full", "bool", "Full rows", 8, nil, 1)
field("client_older", "bool", "The client's epoch is older", 8, nil, 2)
field("client_newer", "bool", "The client's epoch is newer", 8, nil, 4)
field("status", "uint8", "Status", base.DEC, STATUSES)
field("hash_function", "uint8", "Hash function", base.DEC, nil, 0x7f)
field("id", "uint32", "Id", base.HEX)
field("ring", "uint16", "Ring")
field("count", "uint16", "Count")
field("epoch", "uint64", "Epoch")
field("seed", "uint64", "Seed", base.HEX)
field("first_node", "uint16", "First node")
field("lineage", "uint64", "Lineage", base.HEX)
field("digest", "uint64", "Digest", base.HEX)
field("valid_for", "uint32", "Valid for (ms)")
field("room", "uint16", "Room")
field("width", "uint8", "Width")
field("key", "string", "Key", base.UNICODE)
field("key_bytes", "bytes", "Bytes")
field("hash", "uint64", "Hash", base.HEX)
field("padding", "bytes", "Padding")
field("under_replicated", "bool", "Under-replicated", 8, nil, 1)
field("short_of_zones", "bool", "Short of zones", 8, nil, 2)
field("hot", "bool", "Hot", 8, nil, 4)
field("no_owner", "bool", "No owner that is read is up", 8, nil, 8)
field("role", "uint8", "Role", base.DEC, ROLES)
field("down", "bool", "Down")
field("node", "uint16", "Node")
field("node_id", "string", "Id", base.UNICODE)
field("zone", "string", "Zone", base.UNICODE)
field("address", "string", "Address", base.UNICODE)
field("changing_hash", "bool", "Changing its hash", 8, nil, 128)
field("hash_tag", "string", "Hash tag")
field("replicas", "uint8", "Replicas")
field("node_count", "uint16", "Nodes")
field("node_limit", "uint16", "One more than the highest node number")
field("name", "string", "Ring name", base.UNICODE)
ringside.fields = f

-- A layout is a list of field, offset and size.
local function add_fields(tree, range, layout)
	for i = 1, #layout, 3 do
		tree:add_le(layout[i], range(layout[i + 1], layout[i + 2]))
	end
end

local COMMON = {
	f.version, 4, 1, f.operation, 5, 1, f.reply, 5, 1, f.full, 6, 1, f.id, 8, 4, f.ring, 12, 2,
	f.count, 14, 2, f.epoch, 16, 8,
}
local OF_REPLY = {
	f.status, 7, 1, f.client_older, 6, 1, f.client_newer, 6, 1, f.lineage, 24, 8, f.digest, 32, 8,
	f.valid_for, 40, 4, f.room, 44, 2, f.width, 46, 1,
}
local OF_REQUEST = {
	[HASHES] = {f.hash_function, 7, 1, f.seed, 24, 8},
	[NODES] = {f.first_node, 32, 2},
}
local ROW_FLAGS = {f.under_replicated, 0, 1, f.short_of_zones, 0, 1, f.hot, 0, 1, f.no_owner, 0, 1}
local DESCRIPTION = {
	f.seed, 0, 8, f.hash_function, 8, 1, f.changing_hash, 8, 1, f.hash_tag, 9, 2, f.replicas, 11, 1,
	f.node_count, 12, 2, f.node_limit, 14, 2, f.name, 16, 64,
}

-- The rest read one item from `body`, a cursor over the datagram.

local function take(body, size)
	if body.at + size > body.tvb:len() then
		error(truncated)
	end
	body.at = body.at + size
	return body.tvb(body.at - size, size)
end

local function take_text(body)
	local zero = body.raw:find("\0", body.at + 1, true) or error(truncated)
	return take(body, zero - body.at)
end

local function read_key(tree, body, as)
	local size = take(body, 2)
	if size:le_uint() == 0 then
		return tree:add(as or f.key, size, "")
	end
	local key = take(body, size:le_uint())
	tree:add_packet_field(as or f.key, key, ENC_UTF_8):add(f.key_bytes, key)
end

local function read_node(tree, body)
	local node = tree:add_le(f.node, take(body, 2))
	for _, part in ipairs({f.node_id, f.zone, f.address}) do
		node:add_packet_field(part, take_text(body), ENC_UTF_8)
	end
	return node
end

local function add_mark(node, range, mark)
	node:add(f.role, range, mark % 8)
	node:add(f.down, range, mark % 16 >= 8)
	node:append_text(" (" .. (ROLES[mark % 8] or "unknown role") .. ")")
end

local function read_full_row(tree, body)
	local head = take(body, 2)
	local row = tree:add(head, "Row")
	add_fields(row, head, ROW_FLAGS)
	for _ = 1, head(1, 1):uint() do
		local mark = take(body, 1)
		add_mark(read_node(row, body), mark, mark:uint())
	end
end

local function read_compact_row(tree, body)
	local width = body.tvb(46, 1):uint()
	local marks_size = 2 * (math.floor(width / 4) + 1)
	local range = take(body, marks_size + 2 * width)
	local row = tree:add(range, "Row")
	add_fields(row, range, ROW_FLAGS)
	for owner = 1, width do
		local byte = range(math.floor(owner / 2), 1)
		local mark = byte:bitfield(owner % 2 == 1 and 0 or 4, 4)
		if mark == 0 then
			break
		end
		add_mark(row:add_le(f.node, range(marks_size + 2 * (owner - 1), 2)), byte, mark)
	end
end

local function reader_for(operation, is_reply, is_full)
	if not is_reply then
		return ({
			[KEYS] = read_key,
			[HASHES] = function(tree, body) tree:add_le(f.hash, take(body, 8)) end,
			[DESCRIBE] = function(tree, body) read_key(tree, body, f.name) end,
		})[operation]
	end
	local read_row = is_full and read_full_row or read_compact_row
	return ({
		[KEYS] = read_row,
		[HASHES] = read_row,
		[NODES] = read_node,
		[DESCRIBE] = function(tree, body) add_fields(tree, take(body, 80), DESCRIPTION) end,
	})[operation]
end

local function read_body(tree, tvb, read_item)
	local body = {tvb = tvb, raw = tvb:raw(), at = HEADER_SIZE}
	local ok, problem = pcall(function()
		for _ = 1, read_item and tvb(14, 2):le_uint() or 0 do
			read_item(tree, body)
		end
	end)
	if problem == truncated then
		tree:add_proto_expert_info(truncated)
	elseif not ok then
		error(problem)
	elseif body.at < tvb:len() then
		tree:add(f.padding, tvb(body.at))
	end
end

local function dissect(tvb, pinfo, root)
	if tvb:len() < HEADER_SIZE or tvb:raw(0, 4) ~= "RING" then
		return 0
	end
	local tree = root:add(ringside, tvb())
	pinfo.cols.protocol = "Ringside"
	if tvb(4, 1):uint() ~= 1 then
		tree:add(f.version, tvb(4, 1))
		pinfo.cols.info = "Unknown version"
		return tvb:len()
	end
	local operation, is_reply = tvb(5, 1):uint() % REPLY, tvb(5, 1):uint() >= REPLY
	add_fields(tree, tvb, COMMON)
	add_fields(tree, tvb, is_reply and OF_REPLY or OF_REQUEST[operation] or {})
	read_body(tree, tvb, reader_for(operation, is_reply, tvb(6, 1):uint() % 2 == 1))
	pinfo.cols.info = string.format("%s %s ring=%d count=%d epoch=%s",
		OPERATIONS[operation] or "unknown",
		is_reply and (STATUSES[tvb(7, 1):uint()] or "unknown") or "request",
		tvb(12, 2):le_uint(), tvb(14, 2):le_uint(), tostring(tvb(16, 8):le_uint64()))
	return tvb:len()
end

ringside.dissector = dissect
DissectorTable.get("udp.port"):add(PORT, ringside)
ringside:register_heuristic("udp", function(...) return dissect(...) > 0 end)
