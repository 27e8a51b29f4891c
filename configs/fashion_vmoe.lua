-- fashion_vit.lua as a V-MoE: in every second layer, each patch goes to two of eight experts.
--   gimlet train configs/fashion_vmoe.lua -o runs/vmoe
include "fashion_vit.lua"
STEPS   = 4000
EXPERTS = 8

transformer.other_every = 2
transformer.other_block = block {
  feed_forward = mixture_of_experts {
    experts = EXPERTS, hidden = HIDDEN,
    router  = router { k = 2, group_size = 8 * 16, capacity_factor = 1.25, capacity_multiple = 4,  -- Eight images.
                       noise = 1, importance_weight = 0.005, load_weight = 0.005 },
  },
}
