# VoteNet with context among seeds, among proposals and from the whole scene (Xie et al., 2020).
defaults: [votenet, _self_]

gcm: true
pcm: true
hcm: true
