//! Links, addresses, routes, nftables and conntrack. Internal to Bowline.
